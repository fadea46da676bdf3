//! Checks that a program written against the last release still works.

mod api;
mod programs;
mod promises;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, cargo};

/// The commit of the last release. That one has passed this check against those before it.
const RELEASE: &str = "0d9a0b2";

pub fn check() -> Result<()> {
    let folder = fs::canonicalize(cargo::workspace())?.join("target/compat");
    let release = check_out(&folder)?;
    api::compare(&release, &folder.join("api"))?;
    programs::run(&release, &folder)
}

/// Unpacks the release. Its files get the commit's time, so a second run builds nothing anew.
fn check_out(folder: &Path) -> Result<PathBuf> {
    let release = folder.join(RELEASE);
    let archive = release.with_extension("tar");
    fs::create_dir_all(&release)?;
    let mut git = Command::new("git");
    git.current_dir(cargo::workspace()).args(["archive", RELEASE, "--output"]).arg(&archive);
    if !git.status()?.success() {
        let advice = "a shallow clone needs `git fetch --unshallow`";
        return Err(format!("git cannot find the release, commit {RELEASE}; {advice}").into());
    }
    if !Command::new("tar").current_dir(&release).arg("-xf").arg(&archive).status()?.success() {
        return Err(format!("tar cannot unpack {}", archive.display()).into());
    }
    Ok(release)
}
