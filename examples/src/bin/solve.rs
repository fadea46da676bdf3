//! Solves a sparse system whose solution is all ones.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use warplend::prelude::*;
use warplend_examples::plot::{Axis, Plot};
use warplend_kernels::Vector;
use warplend_kernels::sparse::{CsrMatrix, Method, Settings, Solver, Stencil};

/// Solves A x = b, where b = A x ones.
#[derive(Parser)]
struct Options {
    /// A Matrix Market file, which may be gzipped
    #[arg(conflicts_with = "laplace")]
    file: Option<PathBuf>,
    /// Without a file, the Laplacian on a grid such as 2d:1000 or 3d:100
    #[arg(long, default_value = "2d:32", value_parser = grid)]
    laplace: (bool, usize),
    /// cg or gmres
    #[arg(long, default_value = "cg", value_parser = ["cg", "gmres"], hide_possible_values = true)]
    method: String,
    /// The relative tolerance
    #[arg(long, default_value_t = 1e-5)]
    rtol: f64,
    /// The most iterations
    #[arg(long, default_value_t = 10_000)]
    max_it: usize,
    /// Leave out the Jacobi preconditioner
    #[arg(long)]
    no_jacobi: bool,
    /// Draw the residual history into this SVG file
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// Whether it has three axes, and its side.
fn grid(text: &str) -> Result<(bool, usize), &'static str> {
    match text.split_once(':').map(|(axes, side)| (axes, side.parse())) {
        Some((axes @ ("2d" | "3d"), Ok(side))) => Ok((axes == "3d", side)),
        _ => Err("write 2d:SIDE or 3d:SIDE"),
    }
}

fn run(options: Options, progress: &ProgressBar) -> Result<(), Box<dyn Error>> {
    progress.set_message("reading the matrix");
    let a: CsrMatrix<f64> = match (&options.file, options.laplace) {
        (Some(file), _) => CsrMatrix::read_matrix_market(file),
        (None, (false, side)) => CsrMatrix::laplacian_2d([side; 2], Stencil::Star),
        (None, (true, side)) => CsrMatrix::laplacian_3d([side; 3], Stencil::Star),
    }?;
    let (stream, b) = (Device::auto()?.stream()?, a.multiply(&vec![1.0; a.columns()])?);
    let settings = Settings::new(if options.method == "cg" { Method::Cg } else { Method::Gmres });
    let settings = settings
        .rtol(options.rtol)
        .max_iterations(options.max_it)
        .jacobi(!options.no_jacobi)
        .history(options.plot.is_some());
    let mut solver = Solver::new(&stream, &a.upload(&stream)?, settings)?;
    let (device_b, mut x) = (Vector::from_slice(&stream, &b)?, Vector::zeros(&stream, b.len())?);

    progress.set_message(format!("solving for {} unknowns on the {}", b.len(), stream.device()));
    let start = Instant::now();
    let report = solver.solve(&stream, &device_b, &mut x)?.wait()?;
    let seconds = start.elapsed().as_secs_f64();
    let true_residual =
        a.multiply(&x.to_vec()?)?.iter().zip(&b).fold(0.0, |norm: f64, (ax, b)| norm.hypot(b - ax));
    progress.finish_and_clear();

    let (iterations, reason, residual) =
        (report.iterations, report.reason.to_string(), report.residual);
    match options.json {
        true => println!(
            "{}",
            serde_json::json!({ "iterations": iterations, "reason": reason, "residual": residual, "true_residual": true_residual, "seconds": seconds })
        ),
        false => println!(
            "{reason} after {iterations} iterations in {seconds:.4} s: residual {residual:.3e} (true {true_residual:.3e})"
        ),
    }
    if let Some(path) = options.plot {
        let mut plot = Plot::new(
            "Residual history",
            Axis::linear("iteration"),
            Axis::log("preconditioned residual"),
        );
        plot.line(
            options.method,
            report.history.into_iter().enumerate().map(|(i, residual)| (i as f64, residual)),
        );
        plot.save(&path).map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    Ok(())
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
