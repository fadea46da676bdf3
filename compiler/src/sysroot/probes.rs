//! Finds out, by tiny compiles, what differs between versions of Rust.
//!
//! A version number would not tell: nightlies change at any time. The answers are kept in the
//! sysroot's cache entry.

use std::process::Command;

use crate::Error;
use crate::cache::Scratch;
use crate::toolchain::output_of;

/// A `cfg` of the device crate, and a crate that compiles where it is to be set.
const DEVICE_CFGS: [(&str, &str); 1] = [(
    "warplend_unadjusted_abi",
    r#"#![no_std] #![feature(abi_unadjusted)] unsafe extern "unadjusted" {}"#,
)];

/// Whether `compiler` knows a flag.
pub fn knows(mut compiler: Command, flag: &str) -> bool {
    output_of(compiler.args([flag, "--print=sysroot"])).is_ok()
}

fn compiles(mut compiler: Command, source: &str) -> Result<bool, Error> {
    let scratch = Scratch::new()?;
    scratch.write("probe.rs", source)?;
    compiler.args(["--edition=2024", "--crate-type=rlib", "--emit=metadata", "--out-dir"]);
    Ok(output_of(compiler.arg(&scratch.0).arg(scratch.0.join("probe.rs"))).is_ok())
}

/// The flags that fit the device crate to a compiler.
pub fn device_flags(compiler: impl Fn() -> Command) -> Result<Vec<String>, Error> {
    let mut flags = Vec::new();
    for (cfg, source) in DEVICE_CFGS {
        flags.extend(compiles(compiler(), source)?.then(|| format!("--cfg={cfg}")));
    }
    Ok(flags)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Toolchain;

    /// For the host, whose `core` is there already.
    fn compiler() -> Command {
        let mut command = Toolchain::on_path().unwrap().rustc();
        command.env("RUSTC_BOOTSTRAP", "1");
        command
    }

    #[test]
    fn only_real_flags_are_known() {
        assert!(knows(compiler(), "-Zunstable-options"));
        assert!(!knows(compiler(), "-Zno-such-flag=yes"));
    }

    #[test]
    fn the_old_abi_of_intrinsics_is_chosen_just_where_the_new_one_is_unknown() {
        let new = r#"#![feature(link_llvm_intrinsics)] unsafe extern "llvm-intrinsic" {}"#;
        let flags = device_flags(compiler).unwrap();
        let is_old = flags.contains(&"--cfg=warplend_unadjusted_abi".to_owned());
        assert_ne!(is_old, compiles(compiler(), new).unwrap());
    }
}
