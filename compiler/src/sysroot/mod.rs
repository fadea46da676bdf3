//! Builds what every kernel links to: `core` and `libm` from rust-src, and the device crate.

mod patches;

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use warplend_device::__private::SOURCE_DIR;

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
    device: PathBuf,
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for child in fs::read_dir(folder).map_err(Error::io("read", folder))?.flatten() {
        if child.path().is_dir() {
            files.extend(files_under(&child.path())?)
        } else {
            files.push(child.path())
        }
    }
    files.sort();
    Ok(files)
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
    pub fn new(toolchain: &'a Toolchain, arch: Arch<'a>, fast_math: bool) -> Result<Self, Error> {
        let sysroot = cache::entry("sysroot", (toolchain, arch.flags(), patches::PATCHES))?;
        let device = cache::entry(
            "device",
            (&sysroot, fast_math, child::CONVERGENT, include_str!("mod.rs"), device_source_hash()?),
        )?;
        Ok(Self { toolchain, arch, fast_math, sysroot, device })
    }

    pub fn device_crate(&self) -> PathBuf {
        self.device.join("libwarplend_device.rlib")
    }

    pub fn build(&self) -> Result<(), Error> {
        cache::build_once(&self.sysroot, |folder| self.build_sysroot(folder))?;
        cache::build_once(&self.device, |folder| self.build_device(folder))
    }

    fn library(
        &self,
        sysroot: &Path,
        name: &str,
        root: &Path,
        out: &Path,
        flags: &[&str],
    ) -> Result<(), Error> {
        let mut command = child::command(self.toolchain, self.arch, sysroot);
        command
            .args(["--crate-type=rlib", "--crate-name", name])
            .args(flags)
            .arg(root)
            .arg("--out-dir")
            .arg(out);
        let release = &self.toolchain.release;
        output_of(&mut command).map(drop).map_err(|error| {
            Error::new(format!("Rust {release} cannot build `{name}` for the GPU; use a version that warplend's README lists, or a newer warplend\n{error}"))
        })
    }

    fn build_sysroot(&self, sysroot: &Path) -> Result<(), Error> {
        self.toolchain.check_target()?;
        let (sources, copy) = (self.toolchain.sources()?, cache::Scratch::new()?);
        for part in ["core", "stdarch/crates/core_arch", "portable-simd/crates/core_simd"] {
            for file in files_under(&sources.join(part))? {
                let target = copy.0.join(file.strip_prefix(&sources).unwrap_or(&file));
                // Writing the bytes leaves behind any read-only mode.
                let copied = fs::create_dir_all(target.parent().unwrap_or(&copy.0))
                    .and_then(|()| fs::write(&target, fs::read(&file)?));
                copied.map_err(Error::io("copy", &file))?;
            }
        }
        patches::apply(&copy.0.join("core/src"), &self.toolchain.release)?;

        let out = sysroot.join("lib/rustlib").join(TARGET).join("lib");
        let remap = format!("--remap-path-prefix={}=library", copy.0.display());
        let standard = ["--edition=2024", "-Zforce-unstable-if-unmarked", &remap];
        self.library(sysroot, "core", &copy.0.join("core/src/lib.rs"), &out, &standard)?;
        // Every crate links to this one, but PTX cannot call what it would hold.
        copy.write(
            "builtins.rs",
            "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]",
        )?;
        self.library(sysroot, "compiler_builtins", &copy.0.join("builtins.rs"), &out, &standard)?;
        let remap = format!("--remap-path-prefix={}=library", sources.display());
        let flags =
            ["--edition=2021", "--cfg=optimizations_enabled", "-Cmetadata=warplend", &remap];
        self.library(
            sysroot,
            "warplend_libm",
            &sources.join("compiler-builtins/libm/src/lib.rs"),
            &out,
            &flags,
        )
    }

    fn build_device(&self, out: &Path) -> Result<(), Error> {
        let libm = self.sysroot.join("lib/rustlib").join(TARGET).join("lib/libwarplend_libm.rlib");
        let mut flags = vec![
            "--edition=2024".to_owned(),
            format!("--extern=libm={}", libm.display()),
            format!("--remap-path-prefix={SOURCE_DIR}=warplend-device"),
        ];
        // Inside an entry point it finds the launch's header without shared memory.
        flags.push("-Cllvm-args=-force-attribute=warplend_fail:alwaysinline".to_owned());
        flags.extend(self.arch.includes().map(|arch| format!("--cfg=warplend_sm=\"{arch}\"")));
        flags.extend(self.fast_math.then(|| "--cfg=warplend_fast_math".to_owned()));
        let flags: Vec<_> = flags.iter().map(String::as_str).chain(child::CONVERGENT).collect();
        self.library(
            &self.sysroot,
            "warplend_device",
            &Path::new(SOURCE_DIR).join("src/lib.rs"),
            out,
            &flags,
        )
    }
}
