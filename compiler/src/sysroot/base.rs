//! Builds the sysroot proper: `core` and `libm`, and the notes that are kept with them.

use std::fs;
use std::path::{Path, PathBuf};

use super::sources::Sources;
use super::{Failure, Libraries, patches, probes, target};
use crate::Error;
use crate::child::{self, TARGET};
use crate::toolchain::TESTED;

/// The files of the sysroot that list, one on a line, warnings and flags for the device crate.
pub const WARNINGS: &str = "warnings";
pub const DEVICE_FLAGS: &str = "device-flags";

const PARTS: [&str; 4] = [
    "core",
    "stdarch/crates/core_arch",
    "portable-simd/crates/core_simd",
    "compiler-builtins/libm",
];
/// An empty `compiler_builtins`. Every crate links to it, but PTX could not call what it usually
/// holds.
const BUILTINS: &str = "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]";

pub fn library_folder(sysroot: &Path) -> PathBuf {
    sysroot.join("lib/rustlib").join(TARGET).join("lib")
}

pub fn build(libraries: &Libraries<'_>, sysroot: &Path) -> Result<(), Error> {
    let Libraries { toolchain, arch, .. } = *libraries;
    toolchain.check_arch(arch.0)?;
    target::describe(toolchain, arch, sysroot)?;
    let write = |name: &str, lines: String| {
        let path = sysroot.join(name);
        fs::write(&path, lines).map_err(Error::io("write", &path))
    };
    let compiler = || child::command(toolchain, arch, sysroot);
    let (known, unknown): (Vec<_>, Vec<_>) =
        child::OPTIONAL_FLAGS.into_iter().partition(|flag| probes::knows(compiler(), flag));
    write(child::KNOWN_FLAGS, known.join("\n"))?;
    let mut losses: Vec<_> = unknown.iter().map(|flag| format!("it has no `{flag}`")).collect();

    let out = library_folder(sysroot);
    let standard = |sources: &Sources, name, root| {
        let mut command = libraries.compiler(sysroot, name, &sources.path(root), &out);
        command.args(sources.flags());
        libraries.run(name, &mut command)
    };
    let library = toolchain.sources()?;
    let mut sources = Sources::copy(&library, &PARTS)?;
    let missed = patches::apply(&sources)?;
    match standard(&sources, "core", "core/src/lib.rs") {
        Ok(()) if missed.is_empty() => {}
        Ok(()) => {
            losses.push(format!("the patches of `{}` in `core` do not fit it", missed.join("`, `")))
        }
        Err(Failure::Rejected(_)) => {
            sources = Sources::copy(&library, &PARTS)?;
            standard(&sources, "core", "core/src/lib.rs")?;
            losses.push("its `core` does not compile with the patches".to_owned());
        }
        Err(Failure::Other(error)) => return Err(error),
    }

    sources.write("builtins.rs", BUILTINS)?;
    standard(&sources, "compiler_builtins", "builtins.rs")?;
    let root = sources.path("compiler-builtins/libm/src/lib.rs");
    let mut libm = libraries.compiler(sysroot, "warplend_libm", &root, &out);
    libm.args(["--edition=2021", "--cfg=optimizations_enabled", "-Cmetadata=warplend"]);
    libraries.run("libm", libm.arg(sources.remapping()))?;

    write(DEVICE_FLAGS, probes::device_flags(compiler)?.join("\n"))?;
    let warning = |loss| {
        format!(
            "kernels may be slower on Rust {}, since {loss}; update warplend, or use Rust {TESTED}\n",
            toolchain.release
        )
    };
    write(WARNINGS, losses.iter().map(warning).collect())
}
