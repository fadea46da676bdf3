//! Solves the Bratu problem, -Δu = λ exp(u) on the unit square with u = 0 on its edge.
//!
//! It shows Newton's method around a linear solver. A kernel computes the residual and the Jacobian
//! on the device. Only the Jacobian's values change, so one solver and one multigrid serve all
//! steps.
//!
//! Run it with `cargo run --release --bin bratu -- --side 1023`.

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use warplend::prelude::*;
use warplend_kernels::Vector;
use warplend_kernels::sparse::{CsrMatrix, Method, Multigrid, Settings, Solver, Stencil};

const MAX_STEPS: usize = 20;
/// The residual that counts as solved, relative to the first.
const TOLERANCE: f64 = 1e-8;
// These bound the relative tolerance of each step's linear solve.
const TIGHTEST_RTOL: f64 = 1e-6;
const LOOSEST_RTOL: f64 = 1e-2;

/// Solves the nonlinear Bratu problem by Newton's method, with multigrid.
#[derive(Parser)]
struct Options {
    /// The unknowns along each side
    #[arg(long, default_value_t = 255, value_parser = clap::value_parser!(u16).range(1..))]
    side: u16,
    /// The strength of the source. Above 6.8 there is no solution
    #[arg(long, default_value_t = 6.0)]
    lambda: f64,
}

/// The five-point equations and their derivatives, all times the square of the grid's spacing.
///
/// `offsets` and `columns` are the Jacobian's pattern, in compressed rows. Rows differ in length,
/// so no form of `Disjoint` divides its values, and they are `Cells`, which any thread may write.
#[kernel]
fn linearise(
    t: Thread,
    offsets: &[u32],
    columns: &[u32],
    strength: f64,
    u: &[f64],
    residual: Disjoint<f64>,
    jacobian: Cells<f64>,
) {
    for (row, residual) in residual.each(t) {
        let source = strength * u[row].exp();
        *residual = 4.0 * u[row] - source;
        let entries = offsets[row] as usize..offsets[row + 1] as usize;
        for (entry, &column) in entries.clone().zip(&columns[entries]) {
            let column = column as usize;
            if column == row {
                jacobian.set(entry, 4.0 - source);
            } else {
                jacobian.set(entry, -1.0);
                *residual -= u[column];
            }
        }
    }
}

fn run(Options { side, lambda }: Options) -> Result<(), Box<dyn Error>> {
    let stream = Device::auto()?.stream()?;
    let intervals = f64::from(side) + 1.0;
    let strength = lambda / intervals.powi(2);

    // The Jacobian has the Laplacian's pattern, and each step replaces its values.
    let mut jacobian = CsrMatrix::laplacian_2d([side.into(); 2], Stencil::Star)?.upload(&stream)?;
    let rows = jacobian.rows();
    let pattern = jacobian.pattern(&stream)?;
    let mut values = stream.zeros(jacobian.entries())?;
    let mut u = Vector::zeros(&stream, rows)?;
    let mut residual = Vector::zeros(&stream, rows)?;
    let mut correction = Vector::zeros(&stream, rows)?;

    let start = Instant::now();
    let mut multigrid = Multigrid::new(&stream, &jacobian)?;
    let settings = Settings::new(Method::Cg);
    let mut solver = Solver::preconditioned(&stream, &jacobian, &mut multigrid, settings)?;
    let mut first_norm = None;
    for step in 0..MAX_STEPS {
        let (offsets, columns) = (pattern.offsets(), pattern.indices());
        linearise(&stream, rows, offsets, columns, strength, &u, &mut residual, &mut values)?;
        let norm = residual.norm2(&stream)?.get()?;
        let first_norm = *first_norm.get_or_insert(norm);
        if norm <= TOLERANCE * first_norm {
            let peak = u.max(&stream)?.get()?;
            let seconds = start.elapsed().as_secs_f64();
            println!("{rows} unknowns took {step} steps and {seconds:.3} s; the peak is {peak:.6}");
            return Ok(());
        }

        // The solver sees the new values at once, but the multigrid has to be refreshed.
        jacobian.set_values(&stream, &values)?;
        multigrid.refresh(&stream)?;
        // Far from the solution, an exact correction would be wasted.
        let rtol = (norm / first_norm).clamp(TIGHTEST_RTOL, LOOSEST_RTOL);
        solver.set_tolerances(&stream, solver.settings().rtol(rtol))?;
        let report = solver.solve(&stream, &residual, &mut correction)?.wait()?;
        println!(
            "step {step}: residual {norm:.3e}, {} after {} iterations",
            report.reason, report.iterations
        );
        if !report.reason.is_converged() {
            break;
        }
        // u -= correction
        u.axpy(&stream, -1.0, &correction)?;
    }
    Err(format!("Newton's method found no solution for --lambda {lambda}; there is none above 6.8")
        .into())
}

fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
