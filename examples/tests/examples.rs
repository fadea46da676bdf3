//! Each example checks its own result, so it only has to run.

use std::process::{Command, Output};

fn run(program: &str, arguments: &[&str]) -> Output {
    Command::new(program).args(arguments).output().unwrap()
}

#[test]
fn every_example_runs() {
    macro_rules! programs {
        ($($name:literal)*) => { [$(env!(concat!("CARGO_BIN_EXE_", $name))),*] };
    }
    let programs = programs!(
        "arena" "batches" "burn" "cg" "compaction" "histogram" "interop" "matmul" "nbody" "ring"
        "saxpy" "softmax" "stencil" "uploads"
    );
    for program in programs {
        let output = run(program, &[]);
        assert!(output.status.success(), "{program}: {output:?}");
        assert!(!output.stdout.is_empty(), "{program}: {output:?}");
    }
}

#[test]
fn solve_prints_json_draws_its_history_and_explains_a_bad_file() {
    let solve = env!("CARGO_BIN_EXE_solve");
    let plot = concat!(env!("CARGO_TARGET_TMPDIR"), "/history.svg");
    let output = run(solve, &["--laplace", "2d:32", "--rtol", "1e-8", "--json", "--plot", plot]);
    let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(json["iterations"], 62, "{json}");
    assert_eq!(json["reason"], "CONVERGED_RTOL", "{json}");
    assert!(json["true_residual"].as_f64().unwrap() < 1e-6, "{json}");
    assert!(std::fs::read_to_string(plot).unwrap().contains("</svg>"));
    let refused = run(solve, &[plot]);
    assert!(!refused.status.success());
    assert!(String::from_utf8_lossy(&refused.stderr).contains("line 1"));
}

#[test]
fn solve_takes_each_method_and_preconditioner_and_warns_of_asymmetry() {
    let solve = env!("CARGO_BIN_EXE_solve");
    let iterations = |arguments: &[&str]| {
        let output = run(solve, &[arguments, &["--json"]].concat());
        let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(json["reason"], "CONVERGED_RTOL", "{arguments:?}");
        assert!(json["setup_seconds"].as_f64().unwrap() > 0.0);
        json["iterations"].as_u64().unwrap()
    };
    let plain = iterations(&["--no-jacobi"]);
    assert_eq!(iterations(&["--pc", "none"]), plain);
    for (method, pc) in
        [("cg", "ilu"), ("minres", "chebyshev"), ("fgmres", "amg"), ("bicgstab", "ilu")]
    {
        assert!(iterations(&["--method", method, "--pc", pc]) < plain / 2, "{method} with {pc}");
    }

    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/asymmetric.mtx");
    let text = "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 2\n2 1 1\n2 2 2\n";
    std::fs::write(file, text).unwrap();
    let warnings =
        |method| String::from_utf8(run(solve, &[file, "--method", method]).stderr).unwrap();
    assert!(warnings("cg").contains("not symmetric, since (2, 1) and (1, 2) differ"));
    assert_eq!(warnings("gmres"), "");
}

#[test]
fn bratu_finds_the_known_peak_and_says_when_there_is_no_solution() {
    let bratu = env!("CARGO_BIN_EXE_bratu");
    // For lambda = 6 the equation's solution peaks at 0.7971.
    let output = run(bratu, &["--side", "63"]);
    assert!(String::from_utf8_lossy(&output.stdout).contains("peak is 0.797"), "{output:?}");
    let refused = run(bratu, &["--side", "15", "--lambda", "7.5"]);
    assert!(!refused.status.success(), "{refused:?}");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("6.8"), "{refused:?}");
}

#[test]
fn dynamics_conserves_energy_draws_it_and_notices_too_long_a_step() {
    let dynamics = env!("CARGO_BIN_EXE_dynamics");
    let plot = concat!(env!("CARGO_TARGET_TMPDIR"), "/energy.svg");
    let output = run(dynamics, &["--side", "7", "--steps", "20", "--plot", plot]);
    assert!(output.status.success(), "{output:?}");
    assert!(std::fs::read_to_string(plot).unwrap().contains("potential"));
    let refused = run(dynamics, &["--side", "7", "--steps", "3", "--time-step", "0.1"]);
    let message = String::from_utf8_lossy(&refused.stderr);
    assert!(!refused.status.success(), "{refused:?}");
    assert!(message.contains("shorter --time-step"), "{refused:?}");
}
