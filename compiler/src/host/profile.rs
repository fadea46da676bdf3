//! Whether a dependency has `debug_assertions` and overflow checks.
//!
//! Cargo records only a hash of a crate's profile. All crates of a build share the profile, though,
//! so a dependency differs from the crate being compiled only by `[profile.NAME.package.SPEC]`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io};

use toml::{Table, Value};

use super::invocation::Arguments;
use super::{Invocation, Unit, cargo_process};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Checks {
    pub debug_assertions: bool,
    pub overflow_checks: bool,
}

impl Checks {
    /// The checks once `flags` are applied. `RUSTFLAGS` come last on the command line, and so win.
    pub fn after(self, flags: &Arguments) -> Self {
        let debug_assertions = flags.switch("debug-assertions").unwrap_or(self.debug_assertions);
        // Cargo states the overflow checks only where they differ from the assertions.
        let follows = self.overflow_checks == self.debug_assertions;
        let unstated = if follows { debug_assertions } else { self.overflow_checks };
        Self {
            debug_assertions,
            overflow_checks: flags.switch("overflow-checks").unwrap_or(unstated),
        }
    }
}

/// A file that is absent is an empty table.
pub fn read_toml(path: &Path) -> Result<Table, Error> {
    match fs::read_to_string(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Table::new()),
        text => (text.map_err(Error::io("read", path))?.parse())
            .map_err(|cause| Error::new(format!("cannot read {}: {cause}", path.display()))),
    }
}

/// The options and files that can hold profiles. Earlier ones take precedence; the manifest is the last.
struct Settings(Vec<Table>);

struct Package<'a> {
    name: &'a str,
    version: &'a str,
    is_member: bool,
}

/// The checks of `unit`, which was built into the folder of a profile.
pub fn checks(unit: &Unit, profile_folder: &str, invocation: &Invocation) -> Result<Checks, Error> {
    static SETTINGS: OnceLock<Result<Settings, Error>> = OnceLock::new();
    let settings = SETTINGS.get_or_init(|| Settings::read(invocation.workspace.as_deref()));
    let settings = settings.as_ref().map_err(Error::clone)?;
    let [own, other] = [&invocation.unit, unit].map(|unit| Package {
        name: &unit.package_name,
        version: &unit.package_version,
        is_member: invocation
            .workspace
            .as_ref()
            .is_some_and(|root| settings.has_member(root, unit)),
    });
    settings.checks(profile_folder, &own, invocation.unit.checks, &other)
}

impl Settings {
    fn read(workspace: Option<&Path>) -> Result<Self, Error> {
        // Cargo reads its configuration from where it was started, and the folders above.
        let started = env::var_os("PWD").map(PathBuf::from);
        let started = started.filter(|it| workspace.is_none_or(|root| it.starts_with(root)));
        let folders = started.as_deref().or(workspace).into_iter().flat_map(Path::ancestors);
        let home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let files =
            folders.map(|it| it.join(".cargo")).chain(home).map(|it| it.join("config.toml"));
        let files = files.chain(workspace.map(|root| root.join("Cargo.toml")));
        let options = cargo_process::configuration()?.into_iter().map(Ok);
        options.chain(files.map(|file| read_toml(&file))).collect::<Result<_, _>>().map(Self)
    }

    fn has_member(&self, root: &Path, unit: &Unit) -> bool {
        let workspace = self.0.last().and_then(|manifest| manifest.get("workspace"));
        let Some(workspace) = workspace else { return unit.package_folder == root };
        let excluded = workspace.get("exclude").and_then(Value::as_array).into_iter().flatten();
        let is_inside = |folder: &str| unit.package_folder.starts_with(root.join(folder));
        is_inside("") && !unit.is_fetched() && !excluded.filter_map(Value::as_str).any(is_inside)
    }

    fn tables(&self, profile: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter_map(move |file| file.get("profile")?.get(profile))
    }

    /// `profile`, and those that it inherits from.
    fn lineage<'a>(&'a self, profile: &'a str) -> Vec<&'a str> {
        let parent = |&name: &&'a str| match name {
            "dev" | "release" => None,
            "test" => Some("dev"),
            "bench" => Some("release"),
            _ => self.tables(name).find_map(|table| table.get("inherits")?.as_str()),
        };
        // Cargo has refused a cycle already.
        std::iter::successors(Some(profile), parent).take(64).collect()
    }

    fn overridden(&self, profile: &str, package: &Package<'_>, key: &str) -> Option<bool> {
        let stated_for = |matches: &dyn Fn(&str) -> bool| {
            let tables = self.lineage(profile).into_iter().flat_map(|name| self.tables(name));
            let overrides = tables.filter_map(|it| it.get("package")?.as_table()).flatten();
            overrides.filter(|(spec, _)| matches(spec)).find_map(|(_, it)| it.get(key)?.as_bool())
        };
        let is_named = |spec: &str| match spec.split_once(['@', ':']) {
            Some((name, version)) => {
                name == package.name
                    && format!("{}.", package.version).starts_with(&format!("{version}."))
            }
            None => spec == package.name,
        };
        stated_for(&is_named).or_else(|| stated_for(&|spec| spec == "*" && !package.is_member))
    }

    fn general(&self, profile: &str, key: &str) -> bool {
        let lineage = self.lineage(profile);
        let stated = lineage.iter().find_map(|name| {
            let variable = format!("CARGO_PROFILE_{name}_{key}").to_uppercase().replace('-', "_");
            let set = env::var(variable).ok().map(|value| value == "true");
            set.or_else(|| self.tables(name).find_map(|table| table.get(key)?.as_bool()))
        });
        stated.unwrap_or(lineage.last() == Some(&"dev"))
    }

    fn checks(
        &self,
        profile_folder: &str,
        own: &Package<'_>,
        own_checks: Checks,
        other: &Package<'_>,
    ) -> Result<Checks, Error> {
        // These profiles share a folder.
        let profiles = match profile_folder {
            "debug" => ["dev", "test"],
            "release" => ["release", "bench"],
            name => [name, name],
        };
        let value = |key: &str, own_value: bool| {
            let [first, second] = profiles.map(|profile| {
                self.overridden(profile, other, key).unwrap_or_else(|| {
                    match self.overridden(profile, own, key) {
                        Some(_) => self.general(profile, key),
                        None => own_value,
                    }
                })
            });
            (first == second).then_some(first).ok_or_else(|| {
                Error::new(format!(
                    "the profiles `{}` and `{}` give `{}` different `{key}`, and cargo does not say which is in use; give both the same",
                    profiles[0], profiles[1], other.name
                ))
            })
        };
        Ok(Checks {
            debug_assertions: value("debug-assertions", own_checks.debug_assertions)?,
            overflow_checks: value("overflow-checks", own_checks.overflow_checks)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OFF: Checks = Checks { debug_assertions: false, overflow_checks: false };
    const OVERFLOW: Checks = Checks { debug_assertions: false, overflow_checks: true };
    const APP: Package<'_> = Package { name: "app", version: "1.0.0", is_member: true };
    const MEMBER: Package<'_> = Package { name: "lib", version: "0.3.1", is_member: true };
    const OUTSIDER: Package<'_> = Package { name: "glam", version: "0.30.1", is_member: false };

    fn checks(files: &[&str], folder: &str, own: Checks, other: &Package<'_>) -> Option<Checks> {
        let settings = Settings(files.iter().map(|text| text.parse().unwrap()).collect());
        settings.checks(folder, &APP, own, other).ok()
    }

    #[test]
    fn without_overrides_all_crates_are_alike() {
        assert_eq!(checks(&[], "release", OVERFLOW, &OUTSIDER), Some(OVERFLOW));
    }

    #[test]
    fn the_star_spares_members_and_yields_to_a_name() {
        let star = "profile.release.package.'*'.overflow-checks = true\n";
        assert_eq!(checks(&[star], "release", OFF, &OUTSIDER), Some(OVERFLOW));
        assert_eq!(checks(&[star], "release", OFF, &MEMBER), Some(OFF));
        for (spec, expected) in [("glam", OFF), ("glam@0.30", OFF), ("glam@0.3", OVERFLOW)] {
            let both = format!("{star}profile.release.package.'{spec}'.overflow-checks = false");
            assert_eq!(checks(&[&both], "release", OFF, &OUTSIDER), Some(expected), "{spec}");
        }
    }

    #[test]
    fn an_override_of_the_own_package_does_not_spread() {
        let own = "profile.release.package.app.overflow-checks = true";
        assert_eq!(checks(&[own], "release", OVERFLOW, &MEMBER), Some(OFF));
    }

    #[test]
    fn overrides_are_inherited_and_the_configuration_wins() {
        let manifest = "profile.fast.inherits = 'release'
            profile.release.package.lib.overflow-checks = true";
        let configuration = "profile.release.package.lib.overflow-checks = false";
        assert_eq!(checks(&[manifest], "fast", OFF, &MEMBER), Some(OVERFLOW));
        assert_eq!(checks(&[configuration, manifest], "fast", OFF, &MEMBER), Some(OFF));
    }

    #[test]
    fn profiles_that_share_a_folder_must_agree() {
        let bench = "profile.bench.package.lib.overflow-checks = true";
        assert_eq!(checks(&[bench], "release", OFF, &MEMBER), None);
    }

    #[test]
    fn rustflags_win() {
        let flags = Arguments(vec!["-Cdebug-assertions".to_owned()]);
        assert_eq!(OFF.after(&flags), Checks { debug_assertions: true, overflow_checks: true });
    }
}
