//! Solves a sparse system whose solution is all ones.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use warplend::prelude::*;
use warplend_examples::plot::{Axis, Plot};
use warplend_examples::problem::Problem;
use warplend_kernels::Vector;
use warplend_kernels::sparse::{CsrMatrix, Report, Solver, Stencil};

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

/// The first entry that differs from its mirror image by more than rounding.
fn asymmetry(a: &CsrMatrix<f64>) -> Option<(usize, usize)> {
    let at = |row: usize, column: usize| {
        let (columns, values) = a.row(row);
        columns.binary_search(&(column as u32)).map_or(0.0, |place| values[place])
    };
    let of_row = |row| a.row(row).0.iter().map(move |&column| (row, column as usize));
    let differs = |&(i, j): &_| (at(i, j) - at(j, i)).abs() > 1e-10 * at(i, j).abs();
    (0..a.rows()).flat_map(of_row).find(differs)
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
    let a: CsrMatrix<f64> = match (&problem.file, problem.laplace) {
        (Some(file), _) => CsrMatrix::read_matrix_market(file),
        (None, (false, side)) => CsrMatrix::laplacian_2d([side; 2], Stencil::Star),
        (None, (true, side)) => CsrMatrix::laplacian_3d([side; 3], Stencil::Star),
    }?;
    let can_be_asymmetric = problem.file.is_some() && a.rows() == a.columns();
    if problem.needs_symmetry()
        && can_be_asymmetric
        && let Some((row, column)) = asymmetry(&a)
    {
        let (i, j, method) = (row + 1, column + 1, problem.method_name());
        progress.suspend(|| {
            eprintln!(
                "warning: the matrix is not symmetric, since ({i}, {j}) and ({j}, {i}) differ, and \
                 {method} needs that: try --method gmres or --method bicgstab"
            );
        });
    }
    let stream = Device::auto()?.stream()?;
    let b = a.multiply(&vec![1.0; a.columns()])?;
    let matrix = a.upload(&stream)?;
    let device_b = Vector::from_slice(&stream, &b)?;
    let mut x = Vector::zeros(&stream, b.len())?;
    stream.synchronize()?;

    progress.set_message(format!("setting up for {} unknowns on the {}", b.len(), stream.device()));
    let start = Instant::now();
    let settings = problem.settings().history(options.plot.is_some());
    let mut preconditioner = problem.preconditioner(&stream, &matrix)?;
    let mut solver = Solver::preconditioned(&stream, &matrix, &mut *preconditioner, settings)?;
    stream.synchronize()?;
    let setup_seconds = start.elapsed().as_secs_f64();

    progress.set_message(format!("solving for {} unknowns on the {}", b.len(), stream.device()));
    let start = Instant::now();
    let report = solver.solve(&stream, &device_b, &mut x)?.wait()?;
    let seconds = start.elapsed().as_secs_f64();
    let product = a.multiply(&x.to_vec()?)?;
    let true_residual = product.iter().zip(&b).fold(0.0, |norm: f64, (ax, b)| norm.hypot(b - ax));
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
    Ok(options.plot.as_ref().map_or(Ok(()), |path| draw(&options, report, path))?)
}

fn main() -> ExitCode {
    let options = Options::parse();
    let progress = ProgressBar::new_spinner().with_style(
        ProgressStyle::with_template("{spinner} {elapsed} {msg}").expect("the template is valid"),
    );
    progress.enable_steady_tick(Duration::from_millis(100));
    run(options, &progress).map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        progress.finish_and_clear();
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
