//! CUDA C++ baselines: built with nvcc into a cached shared library, then loaded.

use std::ffi::c_int;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use libloading::Library;

use super::{Result, ensure};

const FLAGS: &[&str] = &["-O3", "-std=c++17", "-arch=native", "-shared", "-Xcompiler=-fPIC"];

/// A file of `benches/cuda`, embedded so that the binary is all a GPU machine needs.
#[derive(Hash)]
pub struct CudaSource {
    pub text: &'static str,
    /// As given to `-l`, such as `cublas`.
    pub libraries: &'static [&'static str],
}

impl CudaSource {
    /// Builds the library unless it is cached, and gives its path.
    pub(super) fn build(&self, name: &str) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (self, FLAGS).hash(&mut hasher);
        let folder = env::current_exe()?.with_file_name("baselines");
        let library = folder.join(format!("{name}-{:016x}.so", hasher.finish()));
        if library.exists() {
            return Ok(library);
        }

        // Another process may be building the same library, so publish it by renaming.
        let scratch = folder.join(format!("{name}-{}", std::process::id()));
        let (source, built) = (scratch.join(format!("{name}.cu")), scratch.join("built.so"));
        fs::create_dir_all(&scratch)?;
        fs::write(&source, self.text)?;
        let output = Command::new("nvcc")
            .args(FLAGS)
            .arg(&source)
            .arg("-o")
            .arg(&built)
            .args(self.libraries.iter().map(|library| format!("-l{library}")))
            .output();
        let published = fs::rename(&built, &library);
        fs::remove_dir_all(&scratch)?;
        let output = output.map_err(|error| {
            format!("cannot run nvcc ({error}): the baselines need the CUDA toolkit on PATH")
        })?;
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "nvcc failed on {name}.cu:\n{log}");
        published?;
        Ok(library)
    }
}

/// A loaded library of baselines. It shares the GPU's primary context with warplend.
#[derive(Clone, Copy)]
pub struct Baselines(&'static Library);

impl Baselines {
    pub(super) fn load(name: &str, source: &CudaSource) -> Result<Self> {
        // SAFETY: the library is built from our own source, and its initialisers are CUDA's.
        let library = unsafe { Library::new(source.build(name)?) }?;
        // Never unloaded, so that its functions stay valid.
        Ok(Self(Box::leak(Box::new(library))))
    }

    /// Finds an `extern "C"` function.
    ///
    /// # Safety
    /// `F` must be the function's pointer type.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Result<F> {
        // SAFETY: the caller gives the right type.
        Ok(*unsafe { self.0.get::<F>(name) }?)
    }
}

/// Baselines return the status of their CUDA, cuBLAS or cuSPARSE call, where 0 is success.
pub fn check_status(status: c_int) -> Result<()> {
    ensure!(status == 0, "the baseline failed with status {status}");
    Ok(())
}
