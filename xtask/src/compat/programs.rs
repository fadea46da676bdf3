//! Runs the release's examples and tests, with their sources unchanged, on the present crates.

use std::fs;
use std::path::Path;

use crate::{Result, cargo};

const PACKAGES: [&str; 2] = ["tests", "examples"];
/// The release's other tests are of the repository and of the compiler's wording.
const TESTS: [&str; 4] = ["language", "runtime", "library", "examples"];

/// The release's packages join a mirror of this workspace. Cargo knows a member by its relative
/// path, so it reuses all that `cargo xtask test` has built.
pub fn run(release: &Path, folder: &Path) -> Result<()> {
    let present = fs::canonicalize(cargo::workspace())?;
    let mirror = folder.join("workspace");
    fs::create_dir_all(&mirror)?;
    for entry in fs::read_dir(&present)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let source = present.join(&name);
        if PACKAGES.contains(&name.as_str()) {
            // The release's take the usual places, since their tests look for their own paths.
            link(&source, &mirror.join(format!("present-{name}")))?;
            link(&release.join(&name), &mirror.join(&name))?;
            rename(&release.join(&name))?;
        } else if source.is_dir() && name != "target" && !name.starts_with('.') {
            link(&source, &mirror.join(name))?;
        }
    }
    let mut manifest: toml::Table = fs::read_to_string(present.join("Cargo.toml"))?.parse()?;
    let members = manifest["workspace"]["members"].as_array_mut().ok_or("there are no members")?;
    for member in members.iter_mut() {
        let path = member.as_str().unwrap_or_default();
        if PACKAGES.iter().any(|package| path.starts_with(package)) {
            *member = format!("present-{path}").into();
        }
    }
    members.extend(PACKAGES.map(toml::Value::from));
    fs::write(mirror.join("Cargo.toml"), manifest.to_string())?;
    fs::copy(present.join("Cargo.lock"), mirror.join("Cargo.lock"))?;

    // The present packages are not built, but selecting them keeps the features, and so the build.
    let mut test = cargo::command(&["test", "--workspace", "--no-fail-fast"]);
    test.current_dir(mirror).args(TESTS.map(|name| format!("--test=released-{name}")));
    // The release's programs must not replace the present ones of the same names.
    test.env("CARGO_BUILD_BUILD_DIR", present.join("target"));
    cargo::succeed(test.env("CARGO_TARGET_DIR", folder.join("programs")))
}

/// Gives a package and its tests names that the present ones do not have.
fn rename(package: &Path) -> Result<()> {
    let path = package.join("Cargo.toml");
    let mut manifest: toml::Table = fs::read_to_string(&path)?.parse()?;
    let name = package.file_name().unwrap_or_default().to_string_lossy();
    let mut tests = Vec::new();
    for test in TESTS {
        let files = [format!("{test}/main.rs"), format!("tests/{test}.rs")];
        if let Some(file) = files.into_iter().find(|file| package.join(file).exists()) {
            let target = format!("released-{test}");
            tests.push(toml::toml! { name = target path = file });
        }
    }
    let library = format!("warplend_{name}");
    manifest.insert("lib".into(), toml::toml! { name = library }.into());
    manifest.insert("test".into(), tests.into());
    manifest["package"]["name"] = format!("released-{name}").into();
    Ok(fs::write(path, manifest.to_string())?)
}

fn link(folder: &Path, place: &Path) -> Result<()> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_dir as symlink;

    if fs::read_link(place).is_ok_and(|target| target == folder) {
        return Ok(());
    }
    // One from an earlier run may lead elsewhere.
    let _ = fs::remove_file(place);
    Ok(symlink(folder, place)?)
}
