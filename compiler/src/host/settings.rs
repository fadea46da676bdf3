//! What a crate's manifest says of all its kernels, under `[package.metadata.warplend]`.

use std::path::PathBuf;

use toml::{Table, Value};

use super::profile::read_toml;
use super::{Invocation, Unit};
use crate::Error;

const FUSED_MATH: &str = "fused_math";
/// Existing manifests have this list, which is no longer needed.
const IGNORED: &str = "device-dependencies";

/// The manifest of the crate that rustc is building, if cargo builds it.
pub fn manifest() -> Option<PathBuf> {
    manifest_of(&Invocation::current().ok()??.unit)
}

fn manifest_of(unit: &Unit) -> Option<PathBuf> {
    Some(unit.package_folder.join("Cargo.toml")).filter(|it| it.is_absolute() && it.is_file())
}

/// Whether a crate's kernels that do not say so themselves have `fused_math`.
pub fn has_fused_math(unit: &Unit) -> Result<bool, Error> {
    manifest_of(unit).map_or(Ok(false), |path| fused_math_in(&read_toml(&path)?))
}

fn fused_math_in(manifest: &Table) -> Result<bool, Error> {
    let settings = manifest.get("package").and_then(|it| it.get("metadata")?.get("warplend"));
    let misplaced = manifest
        .get("workspace")
        .and_then(|it| it.get("metadata")?.get("warplend")?.get(FUSED_MATH));
    if misplaced.is_some() || settings.is_some_and(|it| !it.is_table()) {
        return Err(Error::new(format!(
            "warplend's settings in Cargo.toml go into each crate's table `[package.metadata.warplend]`, as in `{FUSED_MATH} = true`"
        )));
    }
    settings.and_then(Value::as_table).into_iter().flatten().try_fold(false, |found, setting| match setting {
        (name, _) if name == IGNORED => Ok(found),
        (name, &Value::Boolean(value)) if name == FUSED_MATH => Ok(value),
        (name, _) => Err(Error::new(format!(
            "`{name}` under `[package.metadata.warplend]` in Cargo.toml is not understood; the only setting is `{FUSED_MATH} = true` or `false`"
        ))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_setting_is_an_error() {
        let read =
            |line| fused_math_in(&format!("[package.metadata.warplend]\n{line}").parse().unwrap());
        assert_eq!(
            ["device-dependencies = []", "fused_math = true"].map(|it| read(it).unwrap()),
            [false, true]
        );
        for line in [
            "fused-math = true",
            "fused_math = 1",
            "[workspace.metadata.warplend]\nfused_math = true",
        ] {
            assert!(read(line).unwrap_err().message.contains("`fused_math = true`"));
        }
    }
}
