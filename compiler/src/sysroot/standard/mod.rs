//! Builds `alloc` and `std` from rust-src alone, for the crates that name them.
//!
//! Their pure code works in a kernel, and the rest fails its build: see [`lacks`].

mod lacks;
mod patches;
mod tables;

use std::path::Path;

use super::sources::Sources;
use super::{Libraries, probes};
use crate::{Error, child};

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

/// Makes code for a function only in the kernels that call it, so that the rest cost them no time.
const LAZY: &str = "-Zcross-crate-inline-threshold=always";

pub fn build(libraries: &Libraries<'_>, out: &Path) -> Result<(), Error> {
    let sources = Sources::copy(&libraries.toolchain.sources()?, &PARTS)?;
    patches::apply(&sources, libraries.toolchain)?;
    sources.write("shims.rs", include_str!("shims/crates.rs"))?;

    let mut flags = sources.flags();
    flags.push(format!("-L{}", out.display()));
    let compiler = child::command(libraries.toolchain, libraries.arch, &libraries.sysroot);
    flags.extend(probes::knows(compiler, LAZY).then(|| LAZY.to_owned()));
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
    Ok(build("std", "std/src/lib.rs", &[&shims[..], &real].concat())?)
}
