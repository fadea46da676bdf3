//! Everyday projects, whose kernels must give the host's results.

use crate::cases::{self, Program, Verdict};
use crate::project::stdout_of;
use crate::workspace::Workspace;

#[track_caller]
pub fn assert_all_agree(workspace: &Workspace, label: &str, programs: Vec<Program>) {
    cases::assert_no_faults(&cases::run(workspace, label, programs), |report| {
        (!matches!(report.verdict, Verdict::Agrees)).then(|| report.to_string())
    });
}

fn everyday_programs(workspace: &Workspace) -> Vec<Program> {
    let packages =
        ["own-library", "neighbours", "listed", "settings", "procedural", "registry", "language"];
    let mut programs = Vec::from(packages.map(|package| Program::main_of(workspace, package)));
    programs.extend([
        Program::new(workspace, "example", "example", "programs/own-library/examples/example"),
        Program::new(workspace, "test", "integration", "programs/own-library/tests/integration"),
    ]);
    programs
}

#[test]
fn everyday_kernels_agree_with_the_host() {
    let workspace = Workspace::copy_of("everyday");
    assert_all_agree(&workspace, "debug", everyday_programs(&workspace));
}

#[test]
#[ignore = "it builds every dependency again"]
fn everyday_kernels_agree_with_the_host_in_a_release_build() {
    let mut workspace = Workspace::copy_of("everyday");
    workspace.flags = vec!["--release"];
    assert_all_agree(&workspace, "release", everyday_programs(&workspace));
}

#[test]
fn kernels_follow_the_features_on_the_command_line() {
    let mut workspace = Workspace::copy_of("everyday");
    let mut program = Program::main_of(&workspace, "settings");
    program.cases.retain(|case| ["features", "build_script_of_a_crate"].contains(&case.as_str()));
    // No file changes between the builds, so only the flags can tell a cache that it is stale.
    for (label, flags) in [
        ("features", vec!["--features=settings/precise,physics/relativity"]),
        ("no-default-features", vec!["--no-default-features"]),
    ] {
        workspace.flags = flags;
        assert_all_agree(&workspace, label, vec![program.clone()]);
    }
}

#[test]
fn kernels_follow_a_profile_without_checks() {
    let mut workspace = Workspace::copy_of("everyday");
    workspace.flags = vec![
        "--config=profile.dev.debug-assertions=false",
        "--config=profile.dev.overflow-checks=false",
        "--config=profile.dev.package.never-checked.overflow-checks=true",
    ];
    let mut program = Program::main_of(&workspace, "settings");
    program.cases.retain(|case| !case.contains("build_script"));
    assert_all_agree(&workspace, "unchecked", vec![program]);
}

#[test]
#[ignore = "nalgebra is slow to build"]
fn kernels_use_nalgebra() {
    let mut workspace = Workspace::copy_of("everyday");
    workspace.flags = vec!["--features=algebra/nalgebra"];
    assert_all_agree(&workspace, "debug", vec![Program::main_of(&workspace, "algebra")]);
}

#[test]
fn a_vendored_project_builds_offline_with_no_registry() {
    let mut workspace = Workspace::copy_of("vendored");
    let configuration = stdout_of(workspace.cargo().args(["vendor", "--respect-source-config"]));
    workspace.project.write(".cargo/config.toml", &configuration);
    workspace.cargo_home = Some(workspace.project.folder.join("empty home"));
    workspace.flags = vec!["--frozen"];
    assert_all_agree(
        &workspace,
        "offline",
        vec![Program::new(&workspace, "bin", "vendored", "src")],
    );
}
