//! Builds a dependency for the GPU as it is, with the features and checks that it has on the host.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Job, features};
use crate::host::{Artifact, Unit};
use crate::reach::Library;
use crate::{Error, cache, child, ir};

/// The conditions of the host that are about its system and not its processor.
const SYSTEM: [&str; 7] =
    ["unix", "windows", "target_os", "target_family", "target_env", "target_vendor", "panic"];
/// getrandom refuses a system that it does not know, and would so stop all the crates above it. With
/// these, it calls a function that nothing defines, which is an error only if a kernel reaches it.
const WITHOUT_ENTROPY: [&str; 2] =
    ["--cfg=getrandom_backend=\"custom\"", "--cfg=feature=\"custom\""];
const RLIB: &str = "libwhole.rlib";
/// An entry holds this file if its crate needs `std`.
const USES_STD: &str = "uses-std";
/// An entry holds this file if its crate compiles only without the conditions of the host's system.
const LACKS_SYSTEM: &str = "lacks-system";
/// An entry's list of the symbols of its mutable statics.
const MUTABLE: &str = "mutable";

/// A library that has been built for the GPU.
#[derive(Clone, Debug, Hash)]
pub struct Rlib {
    pub file: PathBuf,
    /// Its own folder, and those of all that it depends on.
    pub folders: BTreeSet<PathBuf>,
    pub uses_std: bool,
}

impl Rlib {
    pub fn new(file: PathBuf, externs: &[(&str, Self)], uses_std: bool) -> Self {
        let inherited = externs.iter().flat_map(|(_, it)| it.folders.iter().cloned());
        let folders = inherited.chain(file.parent().map(Path::to_owned)).collect();
        Self { file, folders, uses_std }
    }

    /// Whether it was built as for no system, and so may lack items that the host has.
    pub fn lacks_system(&self) -> bool {
        self.file.with_file_name(LACKS_SYSTEM).exists()
    }

    /// An item that keeps the mutable statics of `libraries` in use.
    ///
    /// The optimiser would otherwise take one that only the host writes for a constant.
    pub fn pins<'a>(libraries: impl Iterator<Item = &'a Self>) -> String {
        let folders: BTreeSet<_> = libraries.flat_map(|it| &it.folders).collect();
        let lists: String =
            folders.iter().flat_map(|it| fs::read_to_string(it.join(MUTABLE))).collect();
        let pin = |symbol| {
            format!(
                "const _: () = {{ unsafe extern \"C\" {{ #[link_name = {symbol:?}] safe static IT: u8; }} #[used] static PIN: &u8 = &IT; }};"
            )
        };
        lists.lines().map(pin).collect()
    }
}

/// What has come of each crate; `None` if it does not compile as it is.
pub type Built = BTreeMap<Artifact, Option<Rlib>>;

impl Job<'_> {
    /// A compiler for the GPU that can use `externs`.
    pub fn command(&self, externs: &[(&str, Rlib)], has_std: bool) -> Result<Command, Error> {
        let libraries = self.libraries;
        let mut command =
            child::command(&self.invocation.toolchain, libraries.arch, &libraries.sysroot);
        let folders: BTreeSet<_> =
            externs.iter().flat_map(|(_, it)| &it.folders).chain([&libraries.device]).collect();
        command
            .args(folders.into_iter().map(|folder| format!("-Ldependency={}", folder.display())));
        // A library may export a procedural macro, which stays the host's.
        command.args(self.invocation.search_flags().filter(|_| !externs.is_empty()));
        command.args(
            externs.iter().map(|(name, it)| format!("--extern={name}={}", it.file.display())),
        );
        if has_std {
            command.arg("-L").arg(libraries.std()?);
        }
        Ok(command)
    }

    /// The libraries that every kernel has.
    pub fn given(&self, library: Library) -> Option<Rlib> {
        let file = match library {
            Library::Runtime => self.libraries.device_crate(),
            Library::Bytemuck => self.libraries.bytemuck(),
            _ => return None,
        };
        Some(Rlib::new(file, &[], false))
    }

    pub fn whole(&self, artifact: Artifact, built: &mut Built) -> Result<Option<Rlib>, Error> {
        if let Some(known) = built.get(&artifact) {
            return Ok(known.clone());
        }
        let unit = Unit::of(artifact, self.invocation)?;
        let rlib = match self.given(Library::of(artifact)) {
            Some(bytemuck) if artifact.name() == "bytemuck" => {
                self.with_derives(unit, bytemuck).map(Some)?
            }
            _ if !unit.is_built_whole() => None,
            _ => self.build_whole(unit, built)?,
        };
        built.insert(artifact, rlib.clone());
        Ok(rlib)
    }

    fn build_whole(&self, unit: &Unit, built: &mut Built) -> Result<Option<Rlib>, Error> {
        let mut externs = Vec::new();
        for (name, artifact) in unit.externs.iter().filter(|(_, it)| !it.is_proc_macro) {
            // A dependency that fails is left out, since only code for the host's processor may
            // need it.
            externs.extend(self.whole(*artifact, built)?.map(|rlib| (name.as_str(), rlib)));
        }
        let macros: Vec<_> = unit.externs.iter().filter(|(_, it)| it.is_proc_macro).collect();
        let stamps: Vec<_> = macros.iter().map(|(_, it)| it.stamp()).collect();
        let modified =
            |file| fs::metadata(unit.directory.join(file)).and_then(|it| it.modified()).ok();
        let files: Vec<_> = unit.files.iter().map(|file| (file, modified(file))).collect();
        let key = (
            self.libraries,
            unit.flags(),
            self.inlining_of(unit),
            &unit.cfgs,
            &unit.environment,
            files,
            stamps,
            &externs,
            self.system_flags(),
        );
        let entry = cache::entry("dependencies", key)?;
        cache::build_once(&entry, |folder| {
            let compile = |has_std: bool, flags: &[String]| {
                let mut command = self.command(&externs, has_std)?;
                unit.configure(&mut command);
                command.args(["--crate-type=rlib", "--error-format=json"]).args(child::CONVERGENT);
                command.arg(format!("-Cmetadata={}", entry.display())).args(flags);
                command
                    .args(["--emit=link,llvm-ir", "-Ccodegen-units=1"])
                    .args(self.inlining_of(unit));
                command.args(unit.cfgs.iter().map(|cfg| format!("--cfg={cfg}")));
                command.args(WITHOUT_ENTROPY.iter().filter(|_| unit.name == "getrandom"));
                command.args(macros.iter().flat_map(|(name, it)| it.extern_flags(name)));
                command.args(self.invocation.search_flags());
                if has_std {
                    // The device crate has the methods of floats that the host's `std` has.
                    let device = self.libraries.device_crate();
                    command
                        .arg("-Zunstable-options")
                        .arg(format!("--extern=force:__warplend={}", device.display()));
                }
                features::run(command.args(&unit.root).arg("--out-dir").arg(folder))
            };
            let write = |name: &str, text: &str| {
                fs::write(folder.join(name), text).map_err(Error::io("write into", folder))
            };
            let mut has_std = externs.iter().any(|(_, it)| it.uses_std);
            // The GPU's `std` has no `os::unix`, which a crate may use wherever it is offered.
            for system in [&self.system_flags()[..], &[]] {
                let mut outcome = compile(has_std, system)?;
                let misses_std = |message: &str| {
                    ["`std`", "`alloc`"]
                        .iter()
                        .any(|it| message.contains(&format!("crate for {it}")))
                };
                if !has_std && outcome.errors.iter().any(|error| misses_std(&error.message)) {
                    has_std = true;
                    outcome = compile(has_std, system)?;
                }
                if outcome.has_succeeded {
                    // Only this flag lets another crate name a private static.
                    let is_hidden = |(_, is_visible): &(String, bool)| !is_visible;
                    if mutable_statics(unit, folder)?.iter().any(is_hidden) {
                        compile(has_std, &[system, &["-Clink-dead-code".to_owned()]].concat())?;
                    }
                    let list: String =
                        mutable_statics(unit, folder)?.into_iter().map(|it| it.0 + "\n").collect();
                    write(MUTABLE, &list)?;
                    if system.is_empty() {
                        write(LACKS_SYSTEM, "")?;
                    }
                    break;
                } else if outcome.errors.is_empty() {
                    return Err(Error::new(format!(
                        "rustc failed on the crate `{}`:\n{}",
                        unit.name, outcome.log
                    )));
                }
            }
            if has_std { write(USES_STD, "") } else { Ok(()) }
        })?;
        let file = entry.join(format!("lib{}.rlib", unit.name));
        Ok(file.exists().then(|| Rlib::new(file, &externs, entry.join(USES_STD).exists())))
    }

    /// Inlined code takes on its caller's overflow checks, so where they differ, only what is inlined
    /// on the host may be inlined before LLVM sees it.
    pub fn inlining_of(&self, unit: &Unit) -> Option<&'static str> {
        let differs = unit.checks.overflow_checks != self.invocation.unit.checks.overflow_checks;
        differs.then_some("-Zcross-crate-inline-threshold=never")
    }

    fn system_flags(&self) -> Vec<String> {
        let conditions =
            self.invocation.target_cfg.iter().filter(|(name, _)| SYSTEM.contains(&name.as_str()));
        let flag = |(name, value): &crate::host::Condition| match value {
            Some(value) => format!("--cfg={name}={value:?}"),
            None => format!("--cfg={name}"),
        };
        conditions.map(flag).collect()
    }

    /// The device crate's bytemuck has no derives, since those would tie it to one target folder.
    fn with_derives(&self, unit: &Unit, bytemuck: Rlib) -> Result<Rlib, Error> {
        let Some((_, derives)) = unit.externs.iter().find(|(_, it)| it.is_proc_macro) else {
            return Ok(bytemuck);
        };
        let externs = [("traits", bytemuck)];
        let entry = cache::entry("dependencies", (&externs, derives.stamp()))?;
        cache::build_once(&entry, |folder| {
            let root = folder.join("whole.rs");
            fs::write(&root, "#![no_std] pub use {derives::*, traits::*};")
                .map_err(Error::io("write", &root))?;
            let mut command = self.command(&externs, false)?;
            command
                .args(["--crate-type=rlib", "--edition=2021"])
                .args(derives.extern_flags("derives"));
            crate::toolchain::output_of(command.arg(root).arg("--out-dir").arg(folder)).map(drop)
        })?;
        Ok(Rlib::new(entry.join(RLIB), &externs, false))
    }
}

/// The mutable statics of a crate that has been built into `folder`, each with whether other crates
/// can name it.
fn mutable_statics(unit: &Unit, folder: &Path) -> Result<Vec<(String, bool)>, Error> {
    let file = folder.join(&unit.name).with_added_extension("ll");
    let ir = fs::read_to_string(&file).map_err(Error::io("read", &file))?;
    Ok(ir::mutable_variables(&ir).map(|(name, is_visible)| (name.to_owned(), is_visible)).collect())
}
