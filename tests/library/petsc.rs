//! Solves against PETSc 3.26's, for b = A x ones.
//!
//! `WARPLEND_MATRICES` names a folder of `.mtx` files, with PETSc's results for them in two tables.

use std::path::PathBuf;

use warplend::Result;
use warplend_kernels::sparse::{CsrMatrix, Method, Report, Settings, Stencil};

use crate::systems::solve_with;

fn folder() -> PathBuf {
    std::env::var_os("WARPLEND_MATRICES").expect("WARPLEND_MATRICES is not set").into()
}

fn table<const N: usize>(file: &str) -> Vec<[String; N]> {
    let text = std::fs::read_to_string(folder().join(file)).unwrap();
    let fields = |line: &str| line.split('\t').map(String::from).collect::<Vec<_>>();
    text.lines().skip(1).map(|line| fields(line).try_into().unwrap()).collect()
}

fn settings(method: &str) -> Settings {
    Settings::new(match method {
        "cg" => Method::Cg,
        "gmres" => Method::Gmres,
        "bcgs" => Method::BiCgStab,
        "minres" => Method::Minres,
        "fgmres" => Method::FlexibleGmres,
        _ => panic!("there is no method {method}"),
    })
}

fn solve(matrix: &str, preconditioner: &str, settings: Settings) -> Result<Report> {
    let a: CsrMatrix<f64> = match matrix.split_once("d_") {
        Some(("laplace2", side)) => {
            CsrMatrix::laplacian_2d([side.parse().unwrap(); 2], Stencil::Star)
        }
        Some(("laplace3", side)) => {
            CsrMatrix::laplacian_3d([side.parse().unwrap(); 3], Stencil::Star)
        }
        _ => CsrMatrix::read_matrix_market(folder().join(format!("{matrix}.mtx"))),
    }?;
    Ok(solve_with(&a, &a.multiply(&vec![1.0; a.columns()])?, preconditioner, settings)?.0)
}

#[test]
#[ignore = "needs WARPLEND_MATRICES"]
fn exhaustive_real_matrices_agree_with_petsc() -> Result<()> {
    let mut disagreements = Vec::new();
    for line in table("petsc.tsv") {
        let [name, method, rtol, most, iterations, reason, residual] = &line;
        let settings =
            settings(method).rtol(rtol.parse().unwrap()).max_iterations(most.parse().unwrap());
        let report = solve(name, "jacobi", settings)?;
        let iterations: f64 = iterations.parse().unwrap();
        let is_count_near = (report.iterations as f64 - iterations).abs()
            <= (iterations * if name == "gent113" { 0.15 } else { 0.05 }).max(2.0);
        let is_residual_near =
            most != "20" || (report.residual / residual.parse::<f64>().unwrap() - 1.0).abs() < 1e-6;
        if !(report.reason.to_string() == *reason && is_count_near && is_residual_near) {
            disagreements.push(format!("{line:?}: {report:?}"));
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
    Ok(())
}

#[test]
#[ignore = "needs WARPLEND_MATRICES"]
fn exhaustive_real_matrices_take_petscs_iterations_with_each_preconditioner() -> Result<()> {
    let mut disagreements = Vec::new();
    for line in table("petsc_preconditioners.tsv") {
        let [name, method, preconditioner, iterations, reason] = &line;
        if preconditioner == "hypre" || reason.starts_with("DIVERGED") {
            continue;
        }
        let outcome = solve(name, preconditioner, settings(method).rtol(1e-8));
        let theirs: f64 = iterations.parse().unwrap();
        let is_near = |ours: f64| match (&**preconditioner, &**method) {
            ("gamg", _) if name.starts_with("laplace") => ours <= 1.5 * theirs + 2.0,
            ("gamg", _) => ours <= 2.0 * theirs,
            (_, "bcgs") => (ours - theirs).abs() <= (0.25 * theirs).max(3.0),
            _ => (ours - theirs).abs() <= (0.1 * theirs).max(3.0),
        };
        let agrees = match &outcome {
            Ok(report) => report.reason.to_string() == *reason && is_near(report.iterations as f64),
            Err(error) => reason == "SETUP_FAILED" && error.to_string().contains("row 0 "),
        };
        if !agrees {
            disagreements.push(format!("{line:?}: {outcome:?}"));
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");

    let gmres = settings("gmres").rtol(1e-8);
    let report = solve("fs_183_1", "jacobi", gmres.reorthogonalise(true))?;
    assert!(report.reason.is_converged(), "{report:?}");
    assert_eq!(report.iterations, 17, "{report:?}");
    Ok(())
}
