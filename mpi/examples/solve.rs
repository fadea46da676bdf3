//! Solves a sparse system whose solution is all ones, on any number of ranks.
//!
//! `mpirun -n 4 solve --laplace 3d:200 --pc amg`

#[path = "../../examples/src/problem.rs"]
mod problem;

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

use crate::problem::Problem;

/// Solves A x = b, where b = A x ones. Start it with mpirun.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    problem: Problem,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// Each rank makes only its own rows.
fn laplacian(
    ranks: &Communicator,
    stream: &Stream,
    axes: u32,
    side: usize,
) -> Result<DistributedMatrix<f64>> {
    let partition = Partition::even(ranks, side.saturating_pow(axes))?;
    let entries = |row: usize| {
        let neighbours = (0..axes).flat_map(move |axis| {
            let stride = side.pow(axis);
            let place = row / stride % side;
            [(place > 0).then(|| row - stride), (place + 1 < side).then(|| row + stride)]
        });
        let diagonal = (row, row, f64::from(2 * axes));
        neighbours.flatten().map(move |column| (row, column, -1.0)).chain([diagonal])
    };
    DistributedMatrix::from_triplets(stream, &partition, partition.owned().flat_map(entries))
}

/// Each rank reads the file, and keeps its own rows.
fn read(
    ranks: &Communicator,
    stream: &Stream,
    path: &std::path::Path,
) -> Result<DistributedMatrix<f64>> {
    let whole = ranks.agree(CsrMatrix::<f64>::read_matrix_market(path))?;
    let partition = Partition::even(ranks, whole.rows())?;
    let entries = |row| {
        let (columns, values) = whole.row(row);
        columns.iter().zip(values).map(move |(&column, &value)| (row, column as usize, value))
    };
    DistributedMatrix::from_triplets(stream, &partition, partition.owned().flat_map(entries))
}

fn run(ranks: &Communicator, Options { problem, json }: Options) -> Result<()> {
    let stream = &ranks.device().stream()?;
    let a = match (&problem.file, problem.laplace) {
        (Some(path), _) => read(ranks, stream, path),
        (None, (is_3d, side)) => laplacian(ranks, stream, 2 + u32::from(is_3d), side),
    }?;
    let mut x = DistributedVector::from_fn(stream, a.partition(), |_| 1.0)?;
    let mut b = DistributedVector::zeros(stream, a.partition())?;
    a.multiply(stream, &x, &mut b)?;
    stream.synchronize()?;

    let start = Instant::now();
    let mut block = ranks.agree(problem.preconditioner(stream, a.local_block()))?;
    let mut solver =
        DistributedSolver::preconditioned(stream, &a, &mut *block, problem.settings())?;
    stream.synchronize()?;
    let setup_seconds = start.elapsed().as_secs_f64();

    let start = Instant::now();
    let Report { iterations, reason, residual, .. } = solver.solve(stream, &b, &mut x)?.wait()?;
    let seconds = start.elapsed().as_secs_f64();
    let mut difference = DistributedVector::zeros(stream, a.partition())?;
    a.multiply(stream, &x, &mut difference)?;
    difference.local_mut().axpy(stream, -1.0, b.local())?;
    let true_residual = difference.norm2(stream)?.get()?;

    if ranks.rank() == 0 && json {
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
    } else if ranks.rank() == 0 {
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
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Multiple).expect("MPI starts once");
    let outcome = Communicator::new(&universe.world()).and_then(|ranks| run(&ranks, options));
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
