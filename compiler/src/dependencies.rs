//! Builds the dependencies that a manifest lists for the device.
//!
//! They are built by cargo, offline, from a generated manifest and the host's lock file.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use serde_json::Value;

use crate::sysroot::Libraries;
use crate::toolchain::output_of;
use crate::{Error, Invocation, cache, child};

const KEY: &str = "device-dependencies";

/// The entries of `[package.metadata.warplend] device-dependencies`.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    /// Each with its name in code, and its line in a manifest.
    crates: Vec<(String, String)>,
    workspace: PathBuf,
}

/// Their libraries for one architecture.
#[derive(Clone, Default, Hash)]
pub struct Built {
    pub flags: Vec<String>,
    /// When each file was built, since a path dependency can change under one name.
    stamps: Vec<SystemTime>,
}

fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for name in [
        "CARGO_MAKEFLAGS",
        "MAKEFLAGS",
        "RUSTC_WRAPPER",
        "RUSTC_WORKSPACE_WRAPPER",
        "CARGO_PRIMARY_PACKAGE",
    ] {
        command.env_remove(name);
    }
    command
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Listed {
    pub fn read() -> Result<Self, Error> {
        let manifest =
            Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("Cargo.toml");
        if !fs::read_to_string(&manifest).is_ok_and(|text| text.contains(KEY)) {
            return Ok(Self::default());
        }
        let json = output_of(
            cargo()
                .args([
                    "metadata",
                    "--no-deps",
                    "--offline",
                    "--format-version=1",
                    "--manifest-path",
                ])
                .arg(&manifest),
        )?;
        let metadata: Value = serde_json::from_str(&json)
            .map_err(|cause| Error::new(format!("cannot read cargo's metadata: {cause}")))?;
        let name = env::var("CARGO_PKG_NAME").unwrap_or_default();
        let package =
            items(&metadata["packages"]).find(|it| it["name"] == *name).unwrap_or(&Value::Null);
        let listed = &package["metadata"]["warplend"][KEY];
        if !listed.is_array() && !listed.is_null() {
            return Err(Error::new(format!(
                "write `{KEY}` in {} as a list of names, such as [\"half\"]",
                manifest.display()
            )));
        }
        let entry = |wanted: &Value| {
            let is_it = |it: &&Value| {
                it["kind"] != "build"
                    && wanted == if it["rename"].is_null() { &it["name"] } else { &it["rename"] }
            };
            let unknown = || {
                Error::new(format!(
                    "`{KEY}` in {} lists {wanted}, which is not a dependency; add it there or remove it",
                    manifest.display()
                ))
            };
            let dependency = items(&package["dependencies"]).find(is_it).ok_or_else(unknown)?;
            Ok((
                wanted.as_str().unwrap_or_default().replace('-', "_"),
                manifest_line(wanted, dependency),
            ))
        };
        let crates = items(listed).map(entry).collect::<Result<_, Error>>()?;
        Ok(Self {
            crates,
            workspace: metadata["workspace_root"].as_str().unwrap_or_default().into(),
        })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.crates.iter().any(|(listed, _)| listed == name)
    }

    /// The workspace of the final program, whose lock file and patches count even for a crate that
    /// is one of its dependencies.
    fn host_workspace<'a>(&'a self, invocation: &'a Invocation) -> &'a Path {
        let around_target = invocation.out_dir.iter().flat_map(|out| out.ancestors());
        let is_member = env::var_os("CARGO_PRIMARY_PACKAGE").is_some();
        around_target
            .filter(|_| !is_member)
            .find(|folder| folder.join("Cargo.lock").exists())
            .unwrap_or(&self.workspace)
    }

    pub fn build(
        &self,
        invocation: &Invocation,
        libraries: &Libraries<'_>,
    ) -> Result<Built, Error> {
        libraries.build()?;
        let workspace = self.host_workspace(invocation);
        let mut manifest = "[package]\nname = \"warplend-dependencies\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n[dependencies]\n".to_owned();
        // An optional dependency that is off may not have been downloaded.
        let crates: Vec<_> =
            self.crates.iter().filter(|(name, _)| invocation.externs.contains(name)).collect();
        manifest.extend(crates.iter().map(|(_, line)| line.as_str()));
        manifest += &patches(workspace);
        let lock = fs::read_to_string(workspace.join("Cargo.lock")).unwrap_or_default();

        let folder = cache::entry("dependencies", (&libraries.sysroot, &manifest, &lock))?;
        cache::build_once(&folder, |folder| {
            let mut files =
                [("Cargo.toml", &*manifest), ("Cargo.lock", &lock), ("lib.rs", "#![no_std]")]
                    .into_iter()
                    .filter(|(_, text)| !text.is_empty());
            files.try_for_each(|(name, text)| {
                fs::write(folder.join(name), text).map_err(Error::io("write into", folder))
            })
        })?;
        let mut flags = libraries.arch.flags();
        // Cargo learns from a warning which kinds of crate the target lacks.
        flags.retain(|flag| !flag.starts_with("--cap-lints"));
        flags.extend(child::CONVERGENT.map(str::to_owned));
        flags.push(format!("--sysroot={}", libraries.sysroot.display()));
        let target = folder.join("target");
        let mut build = cargo();
        // The working directory brings the user's configuration, such as vendored sources.
        build.current_dir(workspace).args([
            "build",
            "--release",
            "--offline",
            "--message-format=json-render-diagnostics",
            "--target",
            child::TARGET,
        ]);
        build
            .arg("--manifest-path")
            .arg(folder.join("Cargo.toml"))
            .env("CARGO_TARGET_DIR", &target)
            .env("CARGO_BUILD_BUILD_DIR", &target);
        build
            .env("RUSTC", invocation.toolchain.path())
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        let messages = output_of(&mut build).map_err(|error| {
            let first = error.message.find("error").unwrap_or(0);
            let log: Vec<_> = error.message[first..].lines().take(12).collect();
            Error::new(format!("a crate in `{KEY}` does not build for the GPU; each must be `no_std` without `alloc`, which often takes `default-features = false`\n{}", log.join("\n")))
        })?;
        check_versions(&lock, &fs::read_to_string(folder.join("Cargo.lock")).unwrap_or_default())?;

        let mut built = Built::default();
        built.flags.extend(
            [target.join(child::TARGET), target]
                .map(|out| format!("-Ldependency={}", out.join("release/deps").display())),
        );
        let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        for message in messages {
            let Some(file) = items(&message["filenames"])
                .filter_map(Value::as_str)
                .find(|it| it.ends_with(".rlib") && it.contains(child::TARGET))
            else {
                continue;
            };
            built.stamps.extend(fs::metadata(file).and_then(|data| data.modified()));
            let library = message["target"]["name"].as_str().unwrap_or_default();
            let is_it = |(name, line): &&&(String, String)| {
                name == library
                    || line.replace('-', "_").contains(&format!("package = \"{library}\""))
            };
            built.flags.extend(
                crates.iter().filter(is_it).map(|(name, _)| format!("--extern={name}={file}")),
            );
        }
        built.flags.sort();
        built.stamps.sort();
        Ok(built)
    }
}

/// JSON's strings, lists and booleans are also TOML.
fn manifest_line(name: &Value, dependency: &Value) -> String {
    let mut line = format!(
        "{name} = {{ package = {}, version = {}, default-features = {}, features = {}",
        dependency["name"],
        dependency["req"],
        dependency["uses_default_features"],
        dependency["features"]
    );
    for (key, field) in [("path", "path"), ("registry-index", "registry")] {
        if !dependency[field].is_null() {
            let _ = write!(line, ", {key} = {}", dependency[field]);
        }
    }
    if let Some(git) = dependency["source"].as_str().and_then(|it| it.strip_prefix("git+")) {
        let (url, reference) = git.split_once('?').unwrap_or((git, ""));
        let _ = write!(line, ", git = {url:?}");
        line.extend(reference.split_once('=').map(|(kind, name)| format!(", {kind} = {name:?}")));
    }
    line + " }\n"
}

/// The `[patch]` tables of a workspace, with absolute paths.
fn patches(workspace: &Path) -> String {
    let (mut copied, mut inside) = (String::new(), false);
    for line in fs::read_to_string(workspace.join("Cargo.toml")).unwrap_or_default().lines() {
        if line.trim_start().starts_with('[') {
            inside = line.trim_start().starts_with("[patch");
        }
        if inside {
            let mut parts: Vec<String> = line.split('"').map(str::to_owned).collect();
            for index in 1..parts.len() {
                if parts[index - 1].replace(' ', "").ends_with("path=") {
                    parts[index] =
                        workspace.join(&parts[index]).display().to_string().replace('\\', "/");
                }
            }
            copied += &(parts.join("\"") + "\n");
        }
    }
    copied
}

/// Fails if the device would run other code than the host.
fn check_versions(host_lock: &str, device_lock: &str) -> Result<(), Error> {
    let packages = |lock: &str| -> BTreeSet<String> {
        let is_identity =
            |line: &&str| ["name ", "version ", "source "].iter().any(|key| line.starts_with(key));
        let identity = |entry: &str| {
            entry
                .split("\n[[")
                .next()
                .unwrap_or(entry)
                .lines()
                .filter(is_identity)
                .collect::<Vec<_>>()
                .join(", ")
        };
        lock.split("[[package]]")
            .skip(1)
            .map(identity)
            .filter(|it| !it.contains("warplend-dependencies"))
            .collect()
    };
    match packages(device_lock).difference(&packages(host_lock)).next() {
        Some(package) => Err(Error::new(format!(
            "the GPU's build would use a package that the host's Cargo.lock does not have ({package}); keep the target folder inside the workspace, so that its lock file is found"
        ))),
        None => Ok(()),
    }
}
