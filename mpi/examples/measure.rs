//! Times messages and iterations of CG, for the model of scaling in `docs/mpi.md`.
//!
//! It shows what the distributed solver costs over the plain one; `cg_one_rank` is the ratio of
//! their speeds on one rank. Only rank 0 uses the GPU, since processes that share one take turns.
//!
//! ```sh
//! cargo build --release --manifest-path mpi/Cargo.toml --examples
//! mpirun -n 2 mpi/target/release/examples/measure
//! ```

use std::time::Instant;

use warplend::Result;
use warplend::prelude::*;
use warplend_kernels::Vector;
use warplend_kernels::sparse::{CsrMatrix, Method, Settings, Solver, Stencil};
use warplend_mpi::mpi::topology::SimpleCommunicator;
use warplend_mpi::mpi::traits::Communicator as _;
use warplend_mpi::mpi::{self, Threading};
use warplend_mpi::{
    Communicator, DistributedMatrix, DistributedSolver, DistributedVector, Partition, Reduction,
};

const ITERATIONS: usize = 200;
const SAMPLES: usize = 9;
/// The ranks on the CPU have so few rows that they do not hold up the one on the GPU.
const ROWS_OF_OTHER_RANKS: usize = 100;

/// Times `work`, which makes `rounds` rounds, and gives the median microseconds for one round.
///
/// Rank 0 prints that, and the distance between the quartiles.
fn report(name: &str, rounds: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    // The first run is slow, since it loads kernels and fills the pools of memory.
    work()?;
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64() * 1e6 / rounds as f64);
    }
    times.sort_by(f64::total_cmp);
    let median = times[SAMPLES / 2];
    let spread = times[3 * SAMPLES / 4] - times[SAMPLES / 4];
    if SimpleCommunicator::world().rank() == 0 {
        println!("{name:44} {median:9.2} us, spread {spread:.2}");
    }
    Ok(median)
}

/// With a tolerance of zero, every solve makes all of its iterations.
fn settings() -> Settings {
    Settings::new(Method::Cg).rtol(0.0).max_iterations(ITERATIONS)
}

fn plain_cg(stream: &Stream, name: &str, a: &CsrMatrix<f64>, settings: Settings) -> Result<f64> {
    let mut solver = Solver::new(stream, &a.upload(stream)?, settings)?;
    let b = Vector::from_slice(stream, &vec![1.0; a.rows()])?;
    let mut x = Vector::zeros(stream, a.rows())?;
    report(name, ITERATIONS, || {
        assert_eq!(solver.solve(stream, &b, &mut x)?.wait()?.iterations, ITERATIONS);
        Ok(())
    })
}

fn distributed_cg(ranks: &Communicator, name: &str, a: &CsrMatrix<f64>) -> Result<f64> {
    let stream = &ranks.device().stream()?;
    let own_rows = match ranks.rank() {
        0 => a.rows() - ROWS_OF_OTHER_RANKS * (ranks.size() - 1),
        _ => ROWS_OF_OTHER_RANKS,
    };
    let partition = Partition::from_owned(ranks, own_rows)?;
    let entries_of = |row| {
        let (columns, values) = a.row(row);
        columns.iter().zip(values).map(move |(&column, &value)| (row, column as usize, value))
    };
    let triplets = partition.owned().flat_map(entries_of);
    let matrix = DistributedMatrix::from_triplets(stream, &partition, triplets)?;

    let mut solver = DistributedSolver::new(stream, &matrix, settings())?;
    let b = DistributedVector::from_fn(stream, &partition, |_| 1.0)?;
    let mut x = DistributedVector::zeros(stream, &partition)?;
    report(name, ITERATIONS, || {
        assert_eq!(solver.solve(stream, &b, &mut x)?.wait()?.iterations, ITERATIONS);
        Ok(())
    })
}

/// With one rank there is no network, so this times the copies to the host and back.
fn staging(alone: &Communicator) -> Result<()> {
    const REDUCTIONS: usize = 100;
    const EXCHANGES: usize = 50;

    let stream = &alone.device().stream()?;
    let mut number = stream.scalar(0.0)?;
    report("a kernel and an all-reduce of its result", REDUCTIONS, || {
        for _ in 0..REDUCTIONS {
            number = (&number + 1.0).eval(stream)?;
            alone.all_reduce(&mut number, Reduction::Sum)?;
        }
        number.get().map(drop)
    })?;
    for bytes in [8, 1 << 16, 1 << 19, 1 << 22] {
        let (mut a, mut b) = (stream.zeros::<u8>(bytes)?, stream.zeros(bytes)?);
        report(&format!("an exchange of {bytes} bytes"), EXCHANGES, || {
            for _ in 0..EXCHANGES {
                alone.exchange([(0, a.as_view())], [(0, b.as_view_mut())])?;
                // Each exchange sends what the last one received, so they cannot overlap.
                std::mem::swap(&mut a, &mut b);
            }
            alone.synchronize()
        })?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Multiple).expect("MPI starts once");
    let is_first = universe.world().rank() == 0;
    let device = if is_first { Device::auto()? } else { Device::cpu() };
    let ranks = Communicator::on_device(&universe.world(), &device)?;
    let alone = Communicator::on_device(&SimpleCommunicator::self_comm(), &device)?;
    let stream = &device.stream()?;
    if is_first {
        println!("on {device}");
        staging(&alone)?;
    }

    for side in [50, 100, 200] {
        let a = CsrMatrix::laplacian_3d([side; 3], Stencil::Star)?;
        let name = |what: &str| format!("an iteration at {side}^3, {what}");
        if is_first {
            let plain = plain_cg(stream, &name("plain"), &a, settings())?;
            let one_rank = distributed_cg(&alone, &name("one rank"), &a)?;
            if side == 100 {
                println!("cg_one_rank: {:.3}", plain / one_rank);
            }
            plain_cg(stream, &name("a single reduction"), &a, settings().single_reduction(true))?;
        }
        distributed_cg(&ranks, &name("with a neighbour"), &a)?;
    }
    Ok(())
}
