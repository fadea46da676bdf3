//! A library of open kernels from a git URL, and programs that launch them.

use std::fs;

use crate::cases::Program;
use crate::project::{Project, REPOSITORY, stdout_of};
use crate::projects::assert_all_agree;
use crate::workspace::{Workspace, copy_into};

const PACKAGE: &str = "programs/generics";

/// The everyday workspace, whose build of warplend it shares, and the library's repository.
fn workspace() -> (Workspace, Project) {
    let library = Project::new("algorithms");
    copy_into(&library, "generics/algorithms", "");
    let workspace = Workspace::copy_of("everyday");
    copy_into(&workspace.project, "generics/program", PACKAGE);
    let manifest = format!("{PACKAGE}/Cargo.toml");
    let with_url = workspace.read(&manifest).replace("ALGORITHMS", &library.commit());
    workspace.project.write(&manifest, &with_url);
    let runtime = fs::canonicalize(REPOSITORY).unwrap().join("runtime");
    let patch = format!("[patch.crates-io]\nwarplend.path = {runtime:?}\n");
    workspace.project.write("Cargo.toml", &(workspace.read("Cargo.toml") + &patch));
    (workspace, library)
}

#[test]
fn a_library_from_git_runs_its_callers_types_and_closures() {
    let (workspace, _library) = workspace();
    assert_all_agree(&workspace, "debug", vec![Program::main_of(&workspace, "generics")]);
}

#[test]
fn an_instance_that_nothing_compiles_does_not_link() {
    let (workspace, _library) = workspace();
    let path = format!("{PACKAGE}/examples/weights.rs");
    let source = workspace.read(&path);
    let build = || workspace.build(["--example=weights".to_owned()].into_iter());

    workspace.project.write(&path, &source.replace("warplend::instances!();", ""));
    let errors = build().errors;
    let advice = "put_the_macro_warplend_instances_in_the_crate_that_launches_it";
    assert!(errors.iter().any(|it| it.rendered.contains(advice)), "no error gives the fix");

    workspace.project.write(&path, &source);
    let program = build().programs.pop().expect("the macro makes it link").1;
    assert_eq!(stdout_of(&mut std::process::Command::new(program)), "[2, 4, 6]\n");
}
