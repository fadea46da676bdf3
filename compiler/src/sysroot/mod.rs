//! Builds what kernels link to: `core`, `libm` and `std` from rust-src, and the device crate.

mod base;
mod bytemuck;
mod edit;
mod failure;
mod patches;
mod probes;
mod sources;
mod standard;
mod target;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use warplend_device::__private::SOURCE_DIR;

use self::failure::Failure;
use self::sources::files_under;
use crate::child::{self, Arch};
use crate::{Error, Toolchain, cache};

/// The libraries for one architecture. Naming them builds nothing.
#[derive(Hash)]
pub struct Libraries<'a> {
    toolchain: &'a Toolchain,
    pub arch: Arch<'a>,
    fast_math: bool,
    pub sysroot: PathBuf,
    /// The root file of the bytemuck that the device crate is built with.
    bytemuck: PathBuf,
    pub device: PathBuf,
}

fn device_source_hash() -> Result<u64, Error> {
    static HASH: OnceLock<Result<u64, Error>> = OnceLock::new();
    let hash = || {
        let mut hasher = DefaultHasher::new();
        for file in files_under(&Path::new(SOURCE_DIR).join("src"))? {
            fs::read(&file).map_err(Error::io("read", &file))?.hash(&mut hasher);
        }
        Ok(hasher.finish())
    };
    HASH.get_or_init(hash).clone()
}

impl<'a> Libraries<'a> {
    pub fn new(
        toolchain: &'a Toolchain,
        arch: Arch<'a>,
        fast_math: bool,
        bytemuck: PathBuf,
    ) -> Result<Self, Error> {
        let sysroot = cache::entry("sysroot", (toolchain, arch, env::var_os("WARPLEND_RUST_SRC")))?;
        let device =
            cache::entry("device", (&sysroot, fast_math, &bytemuck, device_source_hash()?))?;
        Ok(Self { toolchain, arch, fast_math, sysroot, bytemuck, device })
    }

    pub fn device_crate(&self) -> PathBuf {
        self.device.join("libwarplend_device.rlib")
    }

    /// Builds `core` and the device crate, unless they are there.
    pub fn build(&self) -> Result<(), Error> {
        cache::build_once(&self.sysroot, |folder| base::build(self, folder))?;
        cache::build_once(&self.device, |folder| self.build_device(folder))
    }

    /// Builds `std` and `alloc` unless they are there, and gives their folder, for `-L`.
    pub fn std(&self) -> Result<PathBuf, Error> {
        cache::build_once(&self.sysroot, |folder| base::build(self, folder))?;
        let entry = cache::entry("std", &self.sysroot)?;
        cache::build_once(&entry, |folder| standard::build(self, folder))?;
        Ok(entry)
    }

    /// What this version of Rust costs kernels in speed. It is empty until `core` is built.
    pub fn warnings(&self) -> Vec<String> {
        let text = fs::read_to_string(self.sysroot.join(base::WARNINGS)).unwrap_or_default();
        text.lines().map(str::to_owned).collect()
    }

    /// The command that compiles one library into `out`.
    fn compiler(&self, sysroot: &Path, name: &str, root: &Path, out: &Path) -> Command {
        let mut command = child::command(self.toolchain, self.arch, sysroot);
        command.args(["--crate-type=rlib", "--crate-name", name]).arg(root);
        command.arg("--out-dir").arg(out);
        command
    }

    fn run(&self, name: &str, compiler: &mut Command) -> Result<(), Failure> {
        failure::run(self.toolchain, name, compiler)
    }

    fn build_device(&self, out: &Path) -> Result<(), Error> {
        self.build_bytemuck(out)?;
        let libm = base::library_folder(&self.sysroot).join("libwarplend_libm.rlib");
        let flags = self.sysroot.join(base::DEVICE_FLAGS);
        let root = Path::new(SOURCE_DIR).join("src/lib.rs");
        let mut command = self.compiler(&self.sysroot, "warplend_device", &root, out);
        command.args(fs::read_to_string(&flags).map_err(Error::io("read", &flags))?.lines());
        command.arg("--edition=2024").args(child::CONVERGENT);
        command.arg(format!("--extern=libm={}", libm.display()));
        command.arg(format!("--extern=bytemuck={}", out.join(bytemuck::FILE).display()));
        command.arg(format!("--remap-path-prefix={SOURCE_DIR}=warplend-device"));
        // Once inlined into an entry point, these find the launch's header without shared memory.
        command.arg("-Cllvm-args=-force-attribute=warplend_fail:alwaysinline");
        command.arg("-Cllvm-args=-force-attribute=warplend_record_numbers:alwaysinline");
        command.args(self.arch.includes().map(|arch| format!("--cfg=warplend_sm=\"{arch}\"")));
        command.args(self.fast_math.then_some("--cfg=warplend_fast_math"));
        Ok(self.run("warplend-device", &mut command)?)
    }
}
