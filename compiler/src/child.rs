//! The flags of the child compiler, which builds for the GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Options, Toolchain};

pub const TARGET: &str = "nvptx64-nvidia-cuda";

/// A GPU architecture, such as `sm_90a`.
#[derive(Clone, Copy, Hash)]
pub struct Arch<'a>(pub &'a str);

impl<'a> Arch<'a> {
    pub fn of(options: &'a Options) -> Self {
        Self(options.arch.as_deref().unwrap_or("sm_75"))
    }

    fn generation(self) -> u32 {
        self.0.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap_or(0)
    }

    /// The oldest version of PTX that has this architecture, so that the most drivers can load it.
    fn ptx_version(self) -> u32 {
        let is_family = self.0.ends_with('f');
        match self.generation() {
            ..=87 | 89 => 80,
            90 => 83,
            100 | 101 if !is_family => 86,
            120 if !is_family => 87,
            100 | 101 | 103 | 120 | 121 => 88,
            // sm_88 and sm_110 came with PTX 9.0, and whatever is not listed came no earlier.
            _ => 90,
        }
    }

    /// This architecture, and the older ones whose instructions it has too.
    pub fn includes(self) -> impl Iterator<Item = String> {
        let generations = [75, 80, 90].into_iter().filter(move |&it| it <= self.generation());
        generations.map(|it| format!("sm_{it}")).chain([self.0.to_owned()])
    }

    /// What every crate of a device build is compiled with.
    pub fn flags(self) -> Vec<String> {
        let fixed = [
            "-Copt-level=3",
            "-Cembed-bitcode=yes",
            "-Cno-vectorize-slp",
            "-Cno-vectorize-loops",
            "--cap-lints=allow",
        ];
        let mut flags: Vec<_> = fixed.map(str::to_owned).into();
        flags.extend([
            format!("-Ctarget-cpu={}", self.0),
            format!("-Ctarget-feature=+ptx{}", self.ptx_version()),
        ]);
        flags
    }
}

/// Flags that keep barriers and shuffles from being cloned into the arms of a branch. Every crate
/// that may hold one needs them.
pub const CONVERGENT: [&str; 2] =
    ["-Zmir-enable-passes=-JumpThreading", "-Cllvm-args=-force-attribute=convergent"];

/// The flags of a kernel's own crate that depend on whether our optimiser runs afterwards.
pub fn stage_flags(is_optimised: bool) -> Vec<String> {
    if is_optimised {
        // The optimiser needs the loops as they were written, and runs these passes itself.
        let later = [
            "loop-simplify,lcssa,licm,loop-rotate,loop-instsimplify,loop-simplifycfg,indvars",
            "simple-loop-unswitch,loop-idiom,loop-deletion,loop-unroll-full,loop-unroll,loop-sink",
            "loop-distribute,loop-vectorize,loop-load-elim,div-rem-pairs",
        ];
        return vec![format!(
            "-Cllvm-args=-simplifycfg-sink-common=false -opt-disable={}",
            later.join(",")
        )];
    }
    // Turns what the device crate says of its pointers into `ld.global`. Without the tree of
    // dominators, that holds only in the first basic block.
    let find_spaces = "-Cpasses=function(require<domtree>,infer-address-spaces)";
    // More passes follow that one. They would put a constant in the place of its copy on the stack,
    // and still read it as local memory.
    let keep_copies = "-Cllvm-args=-instcombine-max-copied-from-constant-users=0";
    vec![find_spaces.to_owned(), keep_copies.to_owned()]
}

/// Flags that only make kernels faster, so a compiler that has lost one can do without it.
pub const OPTIONAL_FLAGS: [&str; 1] = ["-Zub-checks=no"];
/// The file in a sysroot that lists the optional flags that its compiler knows.
pub const KNOWN_FLAGS: &str = "flags";

/// Where a sysroot may have its own description of the target. The file's name names the target.
pub fn target_description(sysroot: &Path) -> PathBuf {
    sysroot.join(TARGET).with_extension("json")
}

/// A compiler for `arch`. Only it sees `RUSTC_BOOTSTRAP`; the host's build stays on stable Rust.
pub fn command(toolchain: &Toolchain, arch: Arch<'_>, sysroot: &Path) -> Command {
    let mut command = toolchain.rustc();
    command.env("RUSTC_BOOTSTRAP", "1").env("RUSTC_ICE", "0");
    let description = target_description(sysroot);
    if description.exists() {
        command.args(["-Zunstable-options", "--target"]).arg(description);
    } else {
        command.args(["--target", TARGET]);
    }
    command.arg("--sysroot").arg(sysroot).args(arch.flags());
    command.args(fs::read_to_string(sysroot.join(KNOWN_FLAGS)).unwrap_or_default().lines());
    command
}

/// The flags that only a kernel's own crate gets.
pub fn kernel_flags(options: &Options) -> Vec<String> {
    let fixed = [
        "--crate-type=staticlib",
        "--error-format=json",
        // Without `link` there is no LTO, and the symbols of `core` stay unresolved.
        "--emit=link,asm,llvm-ir",
        "-Clto=fat",
        "-Ccodegen-units=1",
        // The optimiser tells values from types by this: only values have names.
        "-Zfewer-names=yes",
        "-Zcrate-attr=feature(abi_ptx, asm_experimental_arch)",
    ];
    let mut flags: Vec<_> = fixed.into_iter().chain(CONVERGENT).map(str::to_owned).collect();
    if options.fast_math {
        flags.push("-Cllvm-args=-nvptx-fma-level=1 -nvptx-prec-divf32=1".to_owned());
    } else if options.fuses() {
        flags.push("-Cllvm-args=-nvptx-fma-level=1".to_owned());
    }
    flags.extend(
        options.unroll_threshold.map(|size| format!("-Cllvm-args=-unroll-threshold={size}")),
    );
    flags
}

/// The target machine for LLVM: its CPU and features.
pub fn machine(arch: Arch<'_>) -> [String; 2] {
    [arch.0.to_owned(), format!("+ptx{}", arch.ptx_version())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_architecture_has_the_instructions_of_older_ones() {
        assert_eq!(Arch("sm_86").includes().collect::<Vec<_>>(), ["sm_75", "sm_80", "sm_86"]);
    }

    #[test]
    fn each_architecture_gets_the_oldest_ptx_that_serves_it() {
        for (version, architectures) in [
            ("+ptx80", "sm_75 sm_80 sm_86 sm_87 sm_89"),
            ("+ptx83", "sm_90 sm_90a"),
            ("+ptx86", "sm_100 sm_100a sm_101 sm_101a"),
            ("+ptx87", "sm_120 sm_120a"),
            ("+ptx88", "sm_100f sm_101f sm_103 sm_103a sm_103f sm_120f sm_121 sm_121a sm_121f"),
            ("+ptx90", "sm_88 sm_110 sm_110a sm_110f sm_130"),
        ] {
            for arch in architectures.split(' ') {
                assert_eq!(machine(Arch(arch)), [arch, version]);
            }
        }
    }

    #[test]
    fn optional_flags_are_passed_only_if_the_sysroot_lists_them() {
        let toolchain = Toolchain::on_path().unwrap();
        let sysroot = tempfile::tempdir().unwrap();
        let is_passed = || {
            let command = command(&toolchain, Arch("sm_75"), sysroot.path());
            command.get_args().any(|it| it == OPTIONAL_FLAGS[0])
        };
        assert!(!is_passed());
        fs::write(sysroot.path().join(KNOWN_FLAGS), OPTIONAL_FLAGS.join("\n")).unwrap();
        assert!(is_passed());
    }
}
