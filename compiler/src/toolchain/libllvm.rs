//! Finds the shared library that holds a toolchain's LLVM.

use std::ffi::c_uint;
use std::fs;
use std::path::{Path, PathBuf};

use libloading::Library;

use super::Toolchain;
use crate::Error;

/// A loaded LLVM with the toolchain's major version and the NVPTX back end.
pub(crate) struct Llvm {
    /// It is never unloaded, since LLVM registers its targets for good.
    pub library: &'static Library,
    /// Where it was found, for a person to read.
    pub place: String,
}

impl Llvm {
    pub fn of(toolchain: &Toolchain) -> Result<Self, Error> {
        let version = toolchain.fact("LLVM version");
        let accept = |library: Library, place: String| {
            is_fit(&library, version).then(|| Self { library: Box::leak(Box::new(library)), place })
        };
        if let Some(llvm) = this_process().and_then(|it| accept(it, "this process".to_owned())) {
            return Ok(llvm);
        }
        let sysroot = toolchain.sysroot()?;
        let load = |path: PathBuf| {
            // SAFETY: loading runs initialisers of LLVM or rustc, which need nothing of the caller.
            accept(unsafe { Library::new(&path) }.ok()?, path.display().to_string())
        };
        let found =
            candidates(&sysroot, toolchain.fact("host"), version).into_iter().find_map(load);
        found.ok_or_else(|| {
            Error::new(format!(
                "there is no shared library of LLVM {version} with NVPTX in {} or on the system's library path; install one, or use rustup's toolchain for Linux",
                sysroot.display()
            ))
        })
    }
}

/// The running process as a library. Inside a procedural macro, it has the symbols of the
/// compiler's own libraries.
fn this_process() -> Option<Library> {
    cfg_select! {
        unix => Some(libloading::os::unix::Library::this().into()),
        _ => None,
    }
}

fn is_fit(library: &Library, version: &str) -> bool {
    type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: both functions have the signatures that llvm-c declares.
    unsafe {
        let Ok(get_version) = library.get::<GetVersion>("LLVMGetVersion") else { return false };
        get_version(&mut major, &mut minor, &mut patch);
        version.split('.').next() == Some(&major.to_string())
            && library.get::<unsafe extern "C" fn()>("LLVMInitializeNVPTXTarget").is_ok()
    }
}

/// The libraries to try, in order. Some may be missing, or be linker scripts.
fn candidates(sysroot: &Path, host: &str, version: &str) -> Vec<PathBuf> {
    let in_sysroot = |prefixes: &[&str]| {
        let folders =
            ["lib", "lib64", "bin", &format!("lib/rustlib/{host}/lib")].map(|it| sysroot.join(it));
        let files = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let is_wanted = |name: &str| {
            prefixes.iter().any(|prefix| name.starts_with(prefix))
                && name.split('.').any(|part| matches!(part, "so" | "dylib" | "dll"))
        };
        let files = files.filter(|file| is_wanted(&file.file_name().to_string_lossy()));
        files.map(|file| file.path()).collect::<Vec<_>>()
    };
    let mut numbers = version.split('.');
    let major = numbers.next().unwrap_or_default();
    let minor = numbers.next().unwrap_or_default();
    // The system's loader searches for a bare name.
    let names = [
        format!("libLLVM.so.{major}.{minor}"),
        format!("libLLVM-{major}.so"),
        format!("libLLVM-{major}.dylib"),
        format!("libLLVM-{major}.dll"),
        "libLLVM.dylib".to_owned(),
        "LLVM-C.dll".to_owned(),
    ];
    // The compiler's own library knows where its LLVM is, and a lookup in it searches that too.
    let driver = in_sysroot(&["librustc_driver", "rustc_driver"]);
    [in_sysroot(&["libLLVM", "LLVM"]), names.map(PathBuf::from).into(), driver].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_toolchains_own_libraries_come_before_the_systems() {
        let sysroot = tempfile::tempdir().unwrap();
        let own = ["lib/libLLVM.dylib", "lib64/libLLVM.so.22.1", "bin/LLVM-C.dll"];
        let driver = "lib/librustc_driver-1.so";
        for file in own.iter().chain(&[driver, "lib/libLLVMCore.a", "lib/libstd.so"]) {
            let path = sysroot.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let found = candidates(sysroot.path(), "host", "22.1.2");
        assert_eq!(found[..3], own.map(|file| sysroot.path().join(file)));
        assert_eq!(found[3], Path::new("libLLVM.so.22.1"));
        assert_eq!(found.last(), Some(&sysroot.path().join(driver)));
    }

    #[test]
    fn another_major_version_is_refused() {
        let llvm = Llvm::of(&Toolchain::on_path().unwrap()).unwrap();
        assert!(!is_fit(llvm.library, "3.9.0"));
    }
}
