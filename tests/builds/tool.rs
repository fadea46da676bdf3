//! `cargo warplend` on an outside crate, and the settings in that crate's manifest.

use std::process::Command;

use crate::project::{Project, REPOSITORY, stderr_of, stdout_of};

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

/// The tool is built as a user would install it, with the dependencies that outside crates share.
pub fn tool(project: &Project, arguments: &str) -> Command {
    let mut command = project.cargo("run --quiet --manifest-path");
    command.arg(format!("{REPOSITORY}/cli/Cargo.toml")).arg("--").args(arguments.split(' '));
    command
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
