//! Builds what kernels link to: `core`, `libm` and `std` from rust-src, and the device crate.

mod bytemuck;
mod edit;
mod patches;
mod sources;
mod standard;

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use warplend_device::__private::SOURCE_DIR;

use self::sources::{Sources, files_under};
use crate::child::{self, Arch, TARGET};
use crate::toolchain::output_of;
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
        let sysroot = cache::entry("sysroot", (toolchain, arch))?;
        let device =
            cache::entry("device", (&sysroot, fast_math, &bytemuck, device_source_hash()?))?;
        Ok(Self { toolchain, arch, fast_math, sysroot, bytemuck, device })
    }

    pub fn device_crate(&self) -> PathBuf {
        self.device.join("libwarplend_device.rlib")
    }

    /// Builds `core` and the device crate, unless they are there.
    pub fn build(&self) -> Result<(), Error> {
        cache::build_once(&self.sysroot, |folder| self.build_sysroot(folder))?;
        cache::build_once(&self.device, |folder| self.build_device(folder))
    }

    /// Builds `std` and `alloc` unless they are there, and gives their folder, for `-L`.
    pub fn std(&self) -> Result<PathBuf, Error> {
        cache::build_once(&self.sysroot, |folder| self.build_sysroot(folder))?;
        let entry = cache::entry("std", &self.sysroot)?;
        cache::build_once(&entry, |folder| standard::build(self, folder))?;
        Ok(entry)
    }

    /// The command that compiles one library into `out`.
    fn compiler(&self, sysroot: &Path, name: &str, root: &Path, out: &Path) -> Command {
        let mut command = child::command(self.toolchain, self.arch, sysroot);
        command.args(["--crate-type=rlib", "--crate-name", name]).arg(root);
        command.arg("--out-dir").arg(out);
        command
    }

    fn run(&self, name: &str, compiler: &mut Command) -> Result<(), Error> {
        output_of(compiler).map(drop).map_err(|error| {
            self.toolchain.unfit(&format!("`{name}` does not build for the GPU: {error}"))
        })
    }

    fn build_sysroot(&self, sysroot: &Path) -> Result<(), Error> {
        self.toolchain.check_target()?;
        let parts = [
            "core",
            "stdarch/crates/core_arch",
            "portable-simd/crates/core_simd",
            "compiler-builtins/libm",
        ];
        let sources = Sources::copy(&self.toolchain.sources()?, &parts)?;
        patches::apply(&sources.path("core/src"), &self.toolchain.release)?;

        let out = sysroot.join("lib/rustlib").join(TARGET).join("lib");
        let compiler = |name, root| self.compiler(sysroot, name, &sources.path(root), &out);
        self.run("core", compiler("core", "core/src/lib.rs").args(sources.flags()))?;
        // Every crate links to this one, but PTX cannot call what it would hold.
        sources.write(
            "builtins.rs",
            "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]",
        )?;
        self.run(
            "compiler_builtins",
            compiler("compiler_builtins", "builtins.rs").args(sources.flags()),
        )?;
        let mut libm = compiler("warplend_libm", "compiler-builtins/libm/src/lib.rs");
        libm.args(["--edition=2021", "--cfg=optimizations_enabled", "-Cmetadata=warplend"]);
        self.run("libm", libm.args(&sources.flags()[2..]))
    }

    fn build_device(&self, out: &Path) -> Result<(), Error> {
        let libm = self.sysroot.join("lib/rustlib").join(TARGET).join("lib/libwarplend_libm.rlib");
        self.build_bytemuck(out)?;
        let root = Path::new(SOURCE_DIR).join("src/lib.rs");
        let mut command = self.compiler(&self.sysroot, "warplend_device", &root, out);
        command.arg("--edition=2024").args(child::CONVERGENT);
        command.arg(format!("--extern=libm={}", libm.display()));
        command.arg(format!("--extern=bytemuck={}", out.join(bytemuck::FILE).display()));
        command.arg(format!("--remap-path-prefix={SOURCE_DIR}=warplend-device"));
        // Inside an entry point it finds the launch's header without shared memory.
        command.arg("-Cllvm-args=-force-attribute=warplend_fail:alwaysinline");
        command.args(self.arch.includes().map(|arch| format!("--cfg=warplend_sm=\"{arch}\"")));
        command.args(self.fast_math.then_some("--cfg=warplend_fast_math"));
        self.run("warplend-device", &mut command)
    }
}
