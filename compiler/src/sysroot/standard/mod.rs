//! Builds `alloc` and `std` from rust-src alone, for the crates that name them.
//!
//! Their pure code works in a kernel, and the rest fails its build: see [`lacks`].

mod lacks;
mod patches;
mod tables;

use std::path::Path;

use super::Libraries;
use super::sources::Sources;
use crate::Error;

/// `std` includes documentation and modules from the folders beside it.
const PARTS: [&str; 7] = [
    "alloc",
    "std",
    "std_detect",
    "backtrace/src",
    "core",
    "portable-simd/crates",
    "stdarch/crates/core_arch",
];

pub fn build(libraries: &Libraries<'_>, out: &Path) -> Result<(), Error> {
    let sources = Sources::copy(&libraries.toolchain.sources()?, &PARTS)?;
    patches::apply(&sources, libraries.toolchain)?;
    sources.write("shims.rs", include_str!("shims/crates.rs"))?;

    let mut flags = sources.flags();
    flags.push(format!("-L{}", out.display()));
    // A function then becomes code only in the kernels that call it, so the rest cost no time.
    flags.push("-Zcross-crate-inline-threshold=always".to_owned());
    let build = |name: &str, root: &str, externs: &[(&str, &str)]| {
        let mut command = libraries.compiler(&libraries.sysroot, name, &sources.path(root), out);
        command.args(&flags).arg("--cfg=backtrace_in_libstd");
        command.env("STD_ENV_ARCH", std::env::consts::ARCH);
        for (alias, name) in externs {
            let library = out.join(format!("lib{name}.rlib"));
            command.arg(format!("--extern={alias}={}", library.display()));
        }
        libraries.run(name, &mut command)
    };
    build("alloc", "alloc/src/lib.rs", &[])?;
    build("std_detect", "std_detect/src/lib.rs", &[])?;
    build("warplend_shims", "shims.rs", &[])?;
    let shims = ["cfg_if", "rustc_demangle", "libc", "unwind"].map(|it| (it, "warplend_shims"));
    let real = ["alloc", "std_detect"].map(|name| (name, name));
    build("std", "std/src/lib.rs", &[&shims[..], &real].concat())
}
