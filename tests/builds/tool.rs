//! `cargo warplend` on an outside crate, and the settings in that crate's manifest.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::project::{Project, REPOSITORY, stderr_of, stdout_of};
use crate::workspace::files_in;

const SOURCE: &str = "use warplend::prelude::*;

#[kernel]
fn gather(t: Thread, n: usize, at: &[u32], x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y.each(t) {
        let mut sums = [0.0; 50];
        for k in 0..n {
            let place = at[i * n + k] as usize;
            sums[place % 50] += x[place];
        }
        *y = sums[i % 50] * x[0] + x[1] / x[2];
    }
}

#[kernel(fused_math = false)]
fn exact(x: f32, y: Cells<f32>) {
    y.set(0, x * x + 1.0);
}

fn main() -> warplend::Result<()> {
    let stream = Device::cpu().stream()?;
    gather(&stream, 1, 0, &[0], &[1.0; 3], &mut [0.0])?.wait()?;
    exact(&stream, 1, 1.0, &mut [0.0])?.wait()
}
";

/// Builds the tool. Selecting the whole workspace, and a test, keeps the build that this test is from.
fn build_tool() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--bin=cargo-warplend", "--test=builds"]);
    // These describe the tests' package. Build scripts that watch them would run again.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let messages = stdout_of(cargo.arg("--message-format=json").current_dir(REPOSITORY));
    let mut artifacts = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let tool = artifacts.find(|it| it["target"]["name"] == "cargo-warplend").unwrap();
    tool["executable"].as_str().unwrap().into()
}

/// `cargo warplend`, which cargo finds on the path as it does for a user.
pub fn tool(project: &Project, arguments: &str) -> Command {
    static TOOL: LazyLock<PathBuf> = LazyLock::new(build_tool);
    let others = env::var_os("PATH").unwrap();
    // Cargo would prefer an installed tool, unless the path has that folder too.
    let installed = env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("bin"));
    let own = TOOL.parent().unwrap().to_owned();
    let path = [own].into_iter().chain(env::split_paths(&others)).chain(installed);
    let mut command = project.cargo(&format!("warplend {arguments}"));
    command.env("PATH", env::join_paths(path).unwrap());
    command
}

#[test]
fn a_crate_that_cannot_be_made_leaves_nothing_behind() {
    let project = Project::new("refusals");
    project.write("taken/notes.txt", "mine");
    for (arguments, cause) in [
        ("new taken", "already exists"),
        ("new 1st", "cannot start with a digit"),
        ("new warplend", "choose another name"),
        ("new warplend-macros", "one of its dependencies"),
        ("new first --path elsewhere", "no copy of warplend's repository in elsewhere"),
        ("new first --path . --git url", "cannot be used with"),
    ] {
        let errors = stderr_of(&mut tool(&project, arguments));
        assert!(errors.contains(cause), "{arguments}: {errors}");
    }
    let inside = format!("{REPOSITORY}/target/inside");
    let errors = stderr_of(tool(&project, "new").arg(&inside));
    assert!(errors.contains("would join warplend's own workspace"), "{errors}");
    let files = ["Cargo.lock", "taken/notes.txt"].map(|file| project.folder.join(file));
    assert_eq!(files_in(&project.folder), files);
}

#[test]
fn the_tool_shows_what_runs_and_what_is_slow_under_the_manifests_settings() {
    let project = Project::new("tool");
    let set = |setting: &str| {
        let package = "[package]\nname = \"shown\"\nedition = \"2024\"\n[workspace]";
        let dependency = format!("[dependencies]\nwarplend.path = \"{REPOSITORY}/runtime\"");
        project.write(
            "Cargo.toml",
            &format!("{package}\n{dependency}\n[package.metadata.warplend]\n{setting}"),
        );
    };
    set("");
    project.write("src/main.rs", SOURCE);

    let report = stdout_of(&mut tool(&project, "slow gather"));
    let lines: Vec<_> = report.lines().skip(1).map(str::trim).collect();
    assert!(lines.contains(&"src/main.rs:6: an array of 200 bytes in local memory"), "{report}");
    assert!(lines.contains(&"src/main.rs:9: a check in a loop"), "{report}");
    assert!(stdout_of(&mut tool(&project, "slow exact")).contains("has no check in a loop"));

    let ptx = stdout_of(&mut tool(&project, "ptx gather"));
    assert!(ptx.contains("// variant covered-small-linear\n") && !ptx.contains("fma."), "{ptx}");
    assert_eq!(ptx.matches(".entry").count(), 1);
    assert!(
        stdout_of(&mut tool(&project, "ptx --variant general gather"))
            .contains("// variant general\n")
    );
    assert!(
        stderr_of(&mut tool(&project, "ptx --variant best gather"))
            .contains("only [covered-small-linear, ")
    );

    // Only the manifest changes.
    set("fused_math = true");
    let ptx = stdout_of(&mut tool(&project, "ptx gather"));
    assert!(ptx.contains("fma.rn.f32") && ptx.contains("div.rn.f32"), "{ptx}");
    assert!(!stdout_of(&mut tool(&project, "ptx exact")).contains("fma."));
    set("fused = true");
    assert!(
        stderr_of(&mut project.cargo("build")).contains("the only setting is `fused_math = true`")
    );
}
