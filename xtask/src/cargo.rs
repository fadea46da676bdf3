//! Running cargo in the workspace, and finding what it built.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use serde_json::Value;

use crate::Result;

/// A compiled target of a workspace member.
pub struct Artifact {
    pub name: String,
    /// Cargo's word for it, such as `lib`, `test` or `example`.
    pub kind: String,
    /// Whether it is built with the test harness.
    pub is_test: bool,
    pub path: PathBuf,
}

pub fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(workspace()).args(arguments);
    // These describe xtask itself. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let name_text = name.to_string_lossy();
        if name_text.starts_with("CARGO_PKG_") || name_text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

fn check(cargo: &Command, status: ExitStatus) -> Result<()> {
    if status.success() {
        return Ok(());
    }
    let arguments: Vec<_> = cargo.get_args().map(|it| it.to_string_lossy()).collect();
    Err(format!("`cargo {}` failed", arguments.join(" ")).into())
}

/// Runs a [`command`], whose failure is an error.
pub fn succeed(cargo: &mut Command) -> Result<()> {
    let status = cargo.status()?;
    check(cargo, status)
}

pub fn run(arguments: &[&str]) -> Result<()> {
    succeed(&mut command(arguments))
}

/// Runs a cargo command that builds, and lists the members' programs and libraries.
pub fn build(arguments: &[&str]) -> Result<Vec<Artifact>> {
    let mut cargo = command(arguments);
    cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    let output = cargo.output()?;
    check(&cargo, output.status)?;
    let messages = String::from_utf8(output.stdout)?;
    Ok(messages.lines().filter_map(|line| artifact(&serde_json::from_str(line).ok()?)).collect())
}

fn artifact(message: &Value) -> Option<Artifact> {
    if !message["package_id"].as_str()?.starts_with("path+") {
        return None;
    }
    let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
    let path = message["executable"].as_str().or_else(|| files.find(|f| f.ends_with(".rlib")))?;
    Some(Artifact {
        name: message["target"]["name"].as_str()?.to_owned(),
        kind: message["target"]["kind"][0].as_str()?.to_owned(),
        is_test: message["profile"]["test"].as_bool()?,
        path: path.into(),
    })
}
