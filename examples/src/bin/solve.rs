//! Solves a sparse system whose solution is all ones. The matrix is a Laplacian, or from a file.
//!
//! It shows the Krylov solvers and preconditioners of `warplend-kernels`. The options that choose
//! them are in `examples/src/problem.rs`.
//!
//! Run it with `cargo run --release --bin solve -- --laplace 3d:100 --pc amg`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use warplend::prelude::*;
use warplend_examples::plot::{Axis, Plot};
use warplend_examples::problem::{GridSize, Problem};
use warplend_kernels::Vector;
use warplend_kernels::sparse::{CsrMatrix, Report, Solver, Stencil};

/// Entries that differ by less than this share count as equal.
const ROUNDING: f64 = 1e-10;

/// Solves A x = b, where b = A x ones.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    problem: Problem,
    /// Draw the residual history into this SVG file
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn matrix_of(problem: &Problem) -> warplend::Result<CsrMatrix<f64>> {
    let GridSize { axes, side } = problem.laplace;
    match &problem.file {
        Some(file) => CsrMatrix::read_matrix_market(file),
        None if axes == 2 => CsrMatrix::laplacian_2d([side; 2], Stencil::Star),
        None => CsrMatrix::laplacian_3d([side; 3], Stencil::Star),
    }
}

/// The first entry that differs from its mirror image by more than rounding.
fn asymmetry(a: &CsrMatrix<f64>) -> Option<(usize, usize)> {
    let at = |row: usize, column: usize| {
        let (columns, values) = a.row(row);
        columns.binary_search(&(column as u32)).map_or(0.0, |place| values[place])
    };
    for row in 0..a.rows() {
        let (columns, _) = a.row(row);
        for column in columns.iter().map(|&column| column as usize) {
            let (entry, mirror) = (at(row, column), at(column, row));
            if (entry - mirror).abs() > ROUNDING * entry.abs() {
                return Some((row, column));
            }
        }
    }
    None
}

/// A warning, if the method needs a symmetric matrix and `a` is not one.
fn symmetry_warning(problem: &Problem, a: &CsrMatrix<f64>) -> Option<String> {
    // A Laplacian is symmetric, and the solver refuses a matrix that is not square.
    let needs_check = problem.needs_symmetry() && problem.file.is_some() && a.rows() == a.columns();
    if !needs_check {
        return None;
    }
    let (row, column) = asymmetry(a)?;
    // Matrix Market files count from 1.
    let (i, j) = (row + 1, column + 1);
    let method = problem.method_name();
    Some(format!(
        "the matrix is not symmetric, since ({i}, {j}) and ({j}, {i}) differ, and {method} needs \
         that: try --method gmres or --method bicgstab"
    ))
}

/// The norm of b - A x, found on the host as a check of the solver's own figure.
fn true_residual(a: &CsrMatrix<f64>, x: &[f64], b: &[f64]) -> warplend::Result<f64> {
    let product = a.multiply(x)?;
    let differences = b.iter().zip(&product).map(|(b, ax)| b - ax);
    Ok(differences.fold(0.0, f64::hypot))
}

fn draw(options: &Options, report: Report, path: &Path) -> Result<(), String> {
    let mut plot =
        Plot::new("Residual history", Axis::linear("iteration"), Axis::log("tested residual"));
    let points = report.history.into_iter().enumerate().map(|(i, residual)| (i as f64, residual));
    plot.line(options.problem.method_name(), points);
    plot.save(path).map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}

fn run(options: Options, progress: &ProgressBar) -> Result<(), Box<dyn Error>> {
    let problem = &options.problem;
    progress.set_message("reading the matrix");
    let a = matrix_of(problem)?;
    if let Some(warning) = symmetry_warning(problem, &a) {
        progress.suspend(|| eprintln!("warning: {warning}"));
    }

    let stream = Device::auto()?.stream()?;
    let b = a.multiply(&vec![1.0; a.columns()])?;
    let device_a = a.upload(&stream)?;
    let device_b = Vector::from_slice(&stream, &b)?;
    let mut x = Vector::zeros(&stream, b.len())?;
    // Calls only queue work, so a timing needs the stream to be idle at both of its ends.
    stream.synchronize()?;

    progress.set_message(format!("setting up for {} unknowns on the {}", b.len(), stream.device()));
    let start = Instant::now();
    let settings = problem.settings().history(options.plot.is_some());
    let mut preconditioner = problem.preconditioner(&stream, &device_a)?;
    let mut solver = Solver::preconditioned(&stream, &device_a, &mut *preconditioner, settings)?;
    stream.synchronize()?;
    let setup_seconds = start.elapsed().as_secs_f64();

    progress.set_message(format!("solving for {} unknowns on the {}", b.len(), stream.device()));
    let start = Instant::now();
    let report = solver.solve(&stream, &device_b, &mut x)?.wait()?;
    let seconds = start.elapsed().as_secs_f64();
    let true_residual = true_residual(&a, &x.to_vec()?, &b)?;
    progress.finish_and_clear();

    let Report { iterations, reason, residual, .. } = report;
    if options.json {
        let json = serde_json::json!({
            "iterations": iterations,
            "reason": reason.to_string(),
            "residual": residual,
            "true_residual": true_residual,
            "seconds": seconds,
            "setup_seconds": setup_seconds,
        });
        println!("{json}");
    } else {
        println!(
            "{reason} after {iterations} iterations in {seconds:.4} s: residual {residual:.3e} \
             (true {true_residual:.3e}); the set-up took {setup_seconds:.4} s"
        );
    }
    if let Some(path) = &options.plot {
        draw(&options, report, path)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let options = Options::parse();
    let style =
        ProgressStyle::with_template("{spinner} {elapsed} {msg}").expect("the template is valid");
    let progress = ProgressBar::new_spinner().with_style(style);
    progress.enable_steady_tick(Duration::from_millis(100));

    if let Err(error) = run(options, &progress) {
        progress.finish_and_clear();
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
