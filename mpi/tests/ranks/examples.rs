//! The examples, as a user runs them.

use std::process::Output;

use serde_json::Value;

use crate::launch::mpirun;

fn run(ranks: usize, example: &str, arguments: &[&str]) -> Output {
    let program = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples");
    mpirun(ranks, &program.join(example)).args(arguments).output().unwrap()
}

fn solve(ranks: usize, arguments: &[&str]) -> u64 {
    let output = run(ranks, "solve", &[arguments, &["--rtol", "1e-8", "--json"]].concat());
    let json: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert!(
        json["reason"] == "CONVERGED_RTOL" && json["true_residual"].as_f64().unwrap() < 1e-5,
        "{json}"
    );
    json["iterations"].as_u64().unwrap()
}

#[test]
fn solve_takes_a_laplacian_or_a_file() {
    // That is PETSc's count.
    assert!(solve(4, &["--laplace", "2d:32"]).abs_diff(62) <= 2);
    assert!(solve(2, &["--laplace", "3d:10", "--pc", "amg"]) < 24);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mtx");
    let (path, header) = (path.to_str().unwrap(), "%%MatrixMarket matrix coordinate real general");
    let missing = run(2, "solve", &[path]);
    assert!(
        !missing.status.success() && String::from_utf8_lossy(&missing.stderr).contains("a.mtx")
    );
    std::fs::write(path, format!("{header}\n2 2 3\n1 1 2\n1 2 1\n2 2 3\n")).unwrap();
    assert!(solve(3, &[path, "--method", "gmres", "--pc", "ilu"]) <= 2);
}

#[test]
fn the_stencil_checks_itself() {
    for ranks in [1, 3] {
        let output = run(ranks, "stencil", &["--side", "12", "--steps", "10"]);
        assert!(output.status.success() && !output.stdout.is_empty(), "{output:?}");
    }
}
