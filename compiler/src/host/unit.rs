//! One crate, as the host compiled it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;
use std::{env, fs};

use toml::Table;

use super::dep_info::DepInfo;
use super::invocation::{Arguments, Invocation};
use super::profile::{self, Checks, read_toml};
use super::records::Record;
use crate::Error;

/// A `cfg` that holds: a name, and maybe a value.
pub type Condition = (String, Option<String>);

pub fn condition(text: &str) -> Condition {
    match text.split_once('=') {
        Some((name, value)) => {
            (name.trim().to_owned(), Some(value.trim().trim_matches('"').to_owned()))
        }
        None => (text.trim().to_owned(), None),
    }
}

/// A library that the host's build made. It is the same whether it is named by its `.rlib` or by
/// its `.rmeta`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Artifact {
    /// The file without its extension.
    stem: &'static str,
    pub is_proc_macro: bool,
}

impl Artifact {
    pub fn new(file: PathBuf) -> Self {
        let is_proc_macro = file.extension().is_some_and(|it| it == env::consts::DLL_EXTENSION);
        let stem = file.with_extension("").to_string_lossy().into_owned().leak();
        Self { stem, is_proc_macro }
    }

    pub fn folder(self) -> &'static Path {
        Path::new(self.stem).parent().unwrap_or(Path::new(""))
    }

    /// The crate's name, then cargo's hash if there is one.
    fn label(self) -> &'static str {
        let file = self.stem.rsplit(std::path::is_separator).next().unwrap_or_default();
        let prefix = if self.is_proc_macro { env::consts::DLL_PREFIX } else { "lib" };
        file.strip_prefix(prefix).unwrap_or(file)
    }

    /// The crate's own name.
    pub fn name(self) -> &'static str {
        self.label().split('-').next().unwrap_or_default()
    }

    pub fn hash(self) -> Option<&'static str> {
        self.label().split_once('-').map(|(_, hash)| hash)
    }

    /// The metadata comes first: it is complete while the `.rlib` may still be written.
    fn file(self) -> PathBuf {
        let extensions = match self.is_proc_macro {
            true => [env::consts::DLL_EXTENSION; 2],
            false => ["rmeta", "rlib"],
        };
        let [first, second] = extensions.map(|it| PathBuf::from(format!("{}.{it}", self.stem)));
        if first.exists() { first } else { second }
    }

    pub fn extern_flags(self, name: &str) -> [String; 2] {
        ["--extern".to_owned(), format!("{name}={}", self.file().display())]
    }

    /// A value for cache keys, which changes whenever the host builds the library again.
    pub fn stamp(self) -> (&'static str, Option<SystemTime>) {
        (self.stem, fs::metadata(self.file()).and_then(|data| data.modified()).ok())
    }

    pub fn dep_info(self) -> Result<DepInfo, Error> {
        DepInfo::read(&self.folder().join(format!("{}.d", self.label())))
    }
}

#[derive(Debug)]
pub struct Unit {
    pub name: String,
    /// `None` for the crate being compiled.
    pub artifact: Option<Artifact>,
    /// The root file as rustc names it; `None` if the source comes from standard input.
    pub root: Option<PathBuf>,
    /// What relative paths start from.
    pub directory: PathBuf,
    pub package_name: String,
    pub package_version: String,
    pub package_folder: PathBuf,
    pub edition: String,
    /// The values of `--cfg`: features, and what a build script or `RUSTFLAGS` adds.
    pub cfgs: Vec<String>,
    pub is_test: bool,
    pub checks: Checks,
    /// Where its environment differed from this process's. `None` is a variable that was not set.
    pub environment: Vec<(String, Option<String>)>,
    /// The crates that it may use, by the names that it has for them.
    pub externs: Vec<(String, Artifact)>,
    /// The files that a dependency was compiled from.
    pub files: Vec<PathBuf>,
}

impl Unit {
    /// How the host compiled a dependency.
    pub fn of(artifact: Artifact, invocation: &Invocation) -> Result<&'static Self, Error> {
        static KNOWN: Mutex<BTreeMap<Artifact, &'static Unit>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(unit) = known.get(&artifact) {
            return Ok(unit);
        }
        let unit = Self::read(artifact, invocation).map_err(|error| {
            Error::new(format!(
                "cannot learn how the host built the crate `{}`: {}; a kernel can use other crates only in a build by cargo, of a version that warplend's README lists",
                artifact.name(),
                error.message
            ))
        })?;
        Ok(known.entry(artifact).or_insert(Box::leak(Box::new(unit))))
    }

    fn read(artifact: Artifact, invocation: &Invocation) -> Result<Self, Error> {
        let record = Record::of(artifact, invocation)?;
        let DepInfo { files, variables } = artifact.dep_info()?;
        let root = files.first().cloned().unwrap_or_default();
        let workspace = invocation.workspace.as_ref().unwrap_or(&invocation.unit.directory);
        let (package_folder, package) = package(&workspace.join(&root), &record.package)?;
        let field = |name| package_field(&package_folder, &package, name);
        let package_version = field("version")?.unwrap_or("0.0.0".to_owned());

        let mut cfgs: Vec<_> = record.features.iter().map(|it| format!("feature={it:?}")).collect();
        let mut environment = vec![
            ("CARGO_MANIFEST_DIR", package_folder.display().to_string()),
            ("CARGO_MANIFEST_PATH", package_folder.join("Cargo.toml").display().to_string()),
            ("CARGO_CRATE_NAME", artifact.name().to_owned()),
            ("CARGO_PKG_NAME", record.package.clone()),
            ("CARGO_PKG_VERSION", package_version.clone()),
        ];
        if let Some(script) = &record.build_script {
            cfgs.extend(script.instructions("rustc-cfg").map(str::to_owned));
            environment.push(("OUT_DIR", script.out_dir.display().to_string()));
            let stated = script.instructions("rustc-env").filter_map(|it| it.split_once('='));
            environment.extend(stated.map(|(name, value)| (name, value.to_owned())));
        }
        let environment = environment.into_iter().map(|(name, it)| (name.to_owned(), Some(it)));
        let flags = Arguments(record.rustflags.clone());
        cfgs.extend(flags.values("--cfg").map(str::to_owned));

        let mut unit = Self {
            name: artifact.name().to_owned(),
            artifact: Some(artifact),
            directory: if root.is_relative() { workspace.clone() } else { package_folder.clone() },
            root: Some(root),
            package_name: record.package.clone(),
            package_version,
            edition: match package.get("lib").and_then(|lib| lib.get("edition")?.as_str()) {
                Some(edition) => edition.to_owned(),
                None => field("edition")?.unwrap_or("2015".to_owned()),
            },
            cfgs,
            is_test: false,
            checks: invocation.unit.checks,
            environment: environment.chain(variables).collect(),
            externs: record.externs.clone(),
            files,
            package_folder,
        };
        unit.checks = profile::checks(&unit, &record.profile, invocation)?.after(&flags);
        Ok(unit)
    }

    /// Gives a compiler this crate's name, edition, checks and environment.
    pub fn configure(&self, command: &mut Command) {
        command.args(self.flags()).current_dir(&self.directory);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    pub fn flags(&self) -> [String; 4] {
        [
            format!("--crate-name={}", self.name),
            format!("--edition={}", self.edition),
            format!("-Cdebug-assertions={}", self.checks.debug_assertions),
            format!("-Coverflow-checks={}", self.checks.overflow_checks),
        ]
    }

    /// The conditions that hold for this crate but not for every one.
    pub fn conditions(&self) -> BTreeSet<Condition> {
        let built_in = [("test", self.is_test), ("debug_assertions", self.checks.debug_assertions)];
        let built_in = built_in.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name);
        self.cfgs.iter().map(String::as_str).chain(built_in).map(condition).collect()
    }

    /// The value that an environment variable had for it.
    pub fn variable(&self, name: &str) -> Option<String> {
        match self.environment.iter().rfind(|(known, _)| known == name) {
            Some((_, value)) => value.clone(),
            None => env::var(name).ok(),
        }
    }

    /// Whether cargo fetched it, from a registry or git, or it is vendored.
    pub fn is_fetched(&self) -> bool {
        self.package_folder.join(".cargo-checksum.json").exists()
            || self.package_folder.ancestors().any(|folder| folder.join(".cargo-ok").exists())
    }

    /// Whether the GPU's build first tries it as it is. The user's own crates, and those that use
    /// warplend, hold host code beside the rest.
    pub fn is_built_whole(&self) -> bool {
        self.is_fetched() && !self.uses_warplend()
    }

    pub fn uses_warplend(&self) -> bool {
        self.externs.iter().any(|(_, artifact)| artifact.name() == "warplend")
    }
}

/// The folder and the manifest of the package called `name` around `root`.
fn package(root: &Path, name: &str) -> Result<(PathBuf, Table), Error> {
    for folder in root.ancestors().skip(1) {
        let manifest = read_toml(&folder.join("Cargo.toml"))?;
        if manifest.get("package").and_then(|it| it.get("name")?.as_str()) == Some(name) {
            return Ok((folder.to_owned(), manifest));
        }
    }
    Err(Error::new(format!("no Cargo.toml of `{name}` is in a folder above {}", root.display())))
}

/// A field of `[package]`, which the workspace may supply.
fn package_field(folder: &Path, manifest: &Table, name: &str) -> Result<Option<String>, Error> {
    let Some(value) = manifest.get("package").and_then(|it| it.get(name)) else { return Ok(None) };
    if let Some(text) = value.as_str() {
        return Ok(Some(text.to_owned()));
    }
    let stated = manifest.get("package").and_then(|it| it.get("workspace")?.as_str());
    let start = folder.join(stated.unwrap_or_default());
    for folder in start.ancestors() {
        if let Some(workspace) = read_toml(&folder.join("Cargo.toml"))?.get("workspace") {
            return Ok(workspace
                .get("package")
                .and_then(|it| it.get(name)?.as_str())
                .map(From::from));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_artifact_is_the_same_by_either_file() {
        let [rlib, rmeta] = ["rlib", "rmeta"]
            .map(|extension| Artifact::new(format!("/t/libnum_traits-0f.{extension}").into()));
        assert_eq!(rlib, rmeta);
        assert_eq!((rlib.name(), rlib.hash()), ("num_traits", Some("0f")));
        assert_eq!(Artifact::new("/t/liblibm.rlib".into()).name(), "libm");
    }

    #[test]
    fn a_package_is_found_above_its_root_and_inherits_from_its_workspace() {
        let folder = tempfile::tempdir().unwrap();
        let member = folder.path().join("member");
        fs::create_dir(&member).unwrap();
        let workspace = "[workspace.package]\nedition = '2021'";
        fs::write(folder.path().join("Cargo.toml"), workspace).unwrap();
        let manifest = "[package]\nname = 'a-b'\nedition.workspace = true";
        fs::write(member.join("Cargo.toml"), manifest).unwrap();

        let (found, manifest) = package(&member.join("src/lib.rs"), "a-b").unwrap();
        assert_eq!(found, member);
        assert_eq!(package_field(&found, &manifest, "edition").unwrap().unwrap(), "2021");
        assert_eq!(package_field(&found, &manifest, "version").unwrap(), None);
        assert!(package(&member.join("src/lib.rs"), "other").is_err());
    }
}
