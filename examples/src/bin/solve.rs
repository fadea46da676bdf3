//! Solves a sparse system whose solution is all ones.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use warplend::prelude::*;
use warplend_examples::plot::{Axis, Plot};
use warplend_kernels::Vector;
use warplend_kernels::sparse::{
    Chebyshev, CsrMatrix, DeviceMatrix, Identity, Ilu, Jacobi, Method, Multigrid, Preconditioner,
    Report, Settings, Solver, Stencil,
};

/// Solves A x = b, where b = A x ones.
#[derive(Parser)]
struct Options {
    /// A Matrix Market file, which may be gzipped
    #[arg(conflicts_with = "laplace")]
    file: Option<PathBuf>,
    /// Without a file, the Laplacian on a grid such as 2d:1000 or 3d:100
    #[arg(long, default_value = "2d:32", value_parser = grid)]
    laplace: (bool, usize),
    /// The Krylov method
    #[arg(long, default_value = "cg")]
    method: MethodName,
    /// The preconditioner
    #[arg(long, default_value = "jacobi", default_value_if("no_jacobi", "true", "none"))]
    pc: PreconditionerName,
    /// The relative tolerance
    #[arg(long, default_value_t = 1e-5)]
    rtol: f64,
    /// The most iterations
    #[arg(long, default_value_t = 10_000)]
    max_it: usize,
    /// The same as --pc none
    #[arg(long, conflicts_with = "pc")]
    no_jacobi: bool,
    /// Enlarge the diagonal by this share for ILU, if it meets a bad pivot
    #[arg(long, default_value_t = 0.0)]
    shift: f64,
    /// Test the norm of b - A x, and not that of the preconditioned residual
    #[arg(long)]
    true_residual: bool,
    /// Let GMRES orthogonalise each vector twice
    #[arg(long)]
    reorthogonalise: bool,
    /// Draw the residual history into this SVG file
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodName {
    /// For symmetric positive definite matrices
    Cg,
    /// For symmetric matrices
    Minres,
    Gmres,
    /// Flexible GMRES
    Fgmres,
    #[value(alias = "bcgs")]
    Bicgstab,
}

#[derive(Clone, Copy, ValueEnum)]
enum PreconditionerName {
    None,
    Jacobi,
    /// ILU(0), or its symmetric form for cg and minres
    Ilu,
    /// Algebraic multigrid
    Amg,
    /// A polynomial of degree 4
    Chebyshev,
}

impl Options {
    fn method_name(&self) -> String {
        self.method.to_possible_value().expect("none is hidden").get_name().into()
    }

    fn needs_symmetry(&self) -> bool {
        matches!(self.method, MethodName::Cg | MethodName::Minres)
    }

    fn settings(&self) -> Settings {
        let method = match self.method {
            MethodName::Cg => Method::Cg,
            MethodName::Minres => Method::Minres,
            MethodName::Gmres => Method::Gmres,
            MethodName::Fgmres => Method::FlexibleGmres,
            MethodName::Bicgstab => Method::BiCgStab,
        };
        Settings::new(method)
            .rtol(self.rtol)
            .max_iterations(self.max_it)
            .true_residual(self.true_residual)
            .reorthogonalise(self.reorthogonalise)
            .history(self.plot.is_some())
    }

    fn solver(&self, stream: &Stream, a: &DeviceMatrix<f64>) -> warplend::Result<Solver<f64>> {
        let preconditioner: &mut dyn Preconditioner<f64> = match self.pc {
            PreconditionerName::None => &mut Identity,
            PreconditionerName::Jacobi => &mut Jacobi::new(a),
            PreconditionerName::Ilu if self.needs_symmetry() => {
                &mut Ilu::symmetric(stream, a, self.shift)?
            }
            PreconditionerName::Ilu => &mut Ilu::shifted(stream, a, self.shift)?,
            PreconditionerName::Amg => &mut Multigrid::new(stream, a)?,
            PreconditionerName::Chebyshev => &mut Chebyshev::new(stream, a, 4)?,
        };
        Solver::preconditioned(stream, a, preconditioner, self.settings())
    }
}

/// Whether it has three axes, and its side.
fn grid(text: &str) -> Result<(bool, usize), &'static str> {
    match text.split_once(':').map(|(axes, side)| (axes, side.parse())) {
        Some((axes @ ("2d" | "3d"), Ok(side))) => Ok((axes == "3d", side)),
        _ => Err("write 2d:SIDE or 3d:SIDE"),
    }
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
    plot.line(options.method_name(), points);
    plot.save(path).map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}

fn run(options: Options, progress: &ProgressBar) -> Result<(), Box<dyn Error>> {
    progress.set_message("reading the matrix");
    let a: CsrMatrix<f64> = match (&options.file, options.laplace) {
        (Some(file), _) => CsrMatrix::read_matrix_market(file),
        (None, (false, side)) => CsrMatrix::laplacian_2d([side; 2], Stencil::Star),
        (None, (true, side)) => CsrMatrix::laplacian_3d([side; 3], Stencil::Star),
    }?;
    let can_be_asymmetric = options.file.is_some() && a.rows() == a.columns();
    if options.needs_symmetry()
        && can_be_asymmetric
        && let Some((row, column)) = asymmetry(&a)
    {
        let (i, j, method) = (row + 1, column + 1, options.method_name());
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
    let mut solver = options.solver(&stream, &matrix)?;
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
