//! Solves a sparse system whose solution is all ones, on any number of ranks.
//!
//! It shows the distributed solvers. Each rank holds a range of the rows on its own device, and
//! preconditions its own block of the matrix.
//!
//! ```sh
//! cargo build --release --manifest-path mpi/Cargo.toml --examples
//! mpirun -n 4 mpi/target/release/examples/solve --laplace 3d:200 --pc amg
//! ```

#[path = "../../examples/src/problem.rs"]
mod problem;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use warplend::Result;
use warplend::prelude::*;
use warplend_kernels::sparse::{CsrMatrix, Report};
use warplend_mpi::mpi::{self, Threading};
use warplend_mpi::{
    Communicator, DistributedMatrix, DistributedSolver, DistributedVector, Partition,
};

use crate::problem::{GridSize, Problem};

/// Solves A x = b, where b = A x ones. Start it with mpirun.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    problem: Problem,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// The Laplacian on a grid. Each rank makes only its own rows.
fn laplacian(
    ranks: &Communicator,
    stream: &Stream,
    GridSize { axes, side }: GridSize,
) -> Result<DistributedMatrix<f64>> {
    let partition = Partition::even(ranks, side.saturating_pow(axes))?;
    let entries_of = |row: usize| {
        let neighbours = (0..axes).flat_map(move |axis| {
            let stride = side.pow(axis);
            let coordinate = row / stride % side;
            let before = (coordinate > 0).then(|| row - stride);
            let after = (coordinate + 1 < side).then(|| row + stride);
            [before, after]
        });
        let diagonal = (row, row, f64::from(2 * axes));
        neighbours.flatten().map(move |column| (row, column, -1.0)).chain([diagonal])
    };
    let triplets = partition.owned().flat_map(entries_of);
    DistributedMatrix::from_triplets(stream, &partition, triplets)
}

/// Each rank reads the file, and keeps its own rows.
fn read(ranks: &Communicator, stream: &Stream, path: &Path) -> Result<DistributedMatrix<f64>> {
    // If one rank fails, `agree` fails on all, so that the others do not wait for it in vain.
    let whole = ranks.agree(CsrMatrix::<f64>::read_matrix_market(path))?;
    let partition = Partition::even(ranks, whole.rows())?;
    let entries_of = |row| {
        let (columns, values) = whole.row(row);
        columns.iter().zip(values).map(move |(&column, &value)| (row, column as usize, value))
    };
    let triplets = partition.owned().flat_map(entries_of);
    DistributedMatrix::from_triplets(stream, &partition, triplets)
}

/// Every rank runs this, and makes the same calls in the same order.
fn run(ranks: &Communicator, Options { problem, json }: Options) -> Result<()> {
    let stream = &ranks.device().stream()?;
    let a = match &problem.file {
        Some(path) => read(ranks, stream, path)?,
        None => laplacian(ranks, stream, problem.laplace)?,
    };
    // `x` holds the ones that make `b`, and the solver overwrites it.
    let mut x = DistributedVector::from_fn(stream, a.partition(), |_| 1.0)?;
    let mut b = DistributedVector::zeros(stream, a.partition())?;
    a.multiply(stream, &x, &mut b)?;
    // Calls only queue work, so a timing needs the stream to be idle at both of its ends.
    stream.synchronize()?;

    let start = Instant::now();
    let mut preconditioner = ranks.agree(problem.preconditioner(stream, a.local_block()))?;
    let mut solver =
        DistributedSolver::preconditioned(stream, &a, &mut *preconditioner, problem.settings())?;
    stream.synchronize()?;
    let setup_seconds = start.elapsed().as_secs_f64();

    let start = Instant::now();
    let Report { iterations, reason, residual, .. } = solver.solve(stream, &b, &mut x)?.wait()?;
    let seconds = start.elapsed().as_secs_f64();

    // The norm of A x - b checks the solver's own figure.
    let mut difference = DistributedVector::zeros(stream, a.partition())?;
    a.multiply(stream, &x, &mut difference)?;
    difference.local_mut().axpy(stream, -1.0, b.local())?;
    let true_residual = difference.norm2(stream)?.get()?;

    if ranks.rank() != 0 {
        return Ok(());
    }
    if json {
        let json = serde_json::json!({
            "ranks": ranks.size(),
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
            "{}: {reason} after {iterations} iterations on {} ranks in {seconds:.4} s: residual \
             {residual:.3e} (true {true_residual:.3e}); the set-up took {setup_seconds:.4} s",
            problem.method_name(),
            ranks.size(),
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    let options = Options::parse();
    // At this level of threading, a background thread can move the messages.
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Multiple).expect("MPI starts once");
    let outcome = Communicator::new(&universe.world()).and_then(|ranks| run(&ranks, options));
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
