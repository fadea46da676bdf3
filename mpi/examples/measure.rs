//! Measures what the manual's model of scaling is made of, and `cg_one_rank`.
//!
//! `mpirun -n 2 measure`. Only rank 0 uses the GPU, since processes that share one take turns on it.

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

/// Prints the median of the microseconds for one of `rounds`, and the distance between the quartiles.
fn report(name: &str, rounds: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    let mut time = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64() * 1e6 / rounds as f64)
    };
    let mut times = (0..9).map(&mut time).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    if SimpleCommunicator::world().rank() == 0 {
        println!("{name:44} {:9.2} us, spread {:.2}", times[4], times[6] - times[2]);
    }
    Ok(times[4])
}

fn settings() -> Settings {
    Settings::new(Method::Cg).rtol(0.0).max_iterations(ITERATIONS)
}

fn plain_cg(stream: &Stream, name: &str, a: &CsrMatrix<f64>, settings: Settings) -> Result<f64> {
    let mut solver = Solver::new(stream, &a.upload(stream)?, settings)?;
    let (b, mut x) =
        (Vector::from_slice(stream, &vec![1.0; a.rows()])?, Vector::zeros(stream, a.rows())?);
    report(name, ITERATIONS, || {
        assert_eq!(solver.solve(stream, &b, &mut x)?.wait()?.iterations, ITERATIONS);
        Ok(())
    })
}

/// Each rank but the first has 100 rows.
fn distributed_cg(ranks: &Communicator, name: &str, a: &CsrMatrix<f64>) -> Result<f64> {
    let stream = &ranks.device().stream()?;
    let own = if ranks.rank() == 0 { a.rows() - 100 * (ranks.size() - 1) } else { 100 };
    let partition = Partition::from_owned(ranks, own)?;
    let entries = |row| {
        a.row(row).0.iter().zip(a.row(row).1).map(move |(&j, &value)| (row, j as usize, value))
    };
    let matrix =
        DistributedMatrix::from_triplets(stream, &partition, partition.owned().flat_map(entries))?;
    let mut solver = DistributedSolver::new(stream, &matrix, settings())?;
    let b = DistributedVector::from_fn(stream, &partition, |_| 1.0)?;
    let mut x = DistributedVector::zeros(stream, &partition)?;
    report(name, ITERATIONS, || {
        assert_eq!(solver.solve(stream, &b, &mut x)?.wait()?.iterations, ITERATIONS);
        Ok(())
    })
}

/// With one rank there is no network, so this is the cost of staging.
fn staging(alone: &Communicator) -> Result<()> {
    let stream = &alone.device().stream()?;
    let mut number = stream.scalar(0.0)?;
    report("a kernel and an all-reduce of its result", 100, || {
        for _ in 0..100 {
            number = (&number + 1.0).eval(stream)?;
            alone.all_reduce(&mut number, Reduction::Sum)?;
        }
        number.get().map(drop)
    })?;
    for bytes in [8, 1 << 16, 1 << 19, 1 << 22] {
        let (mut a, mut b) = (stream.zeros::<u8>(bytes)?, stream.zeros(bytes)?);
        report(&format!("an exchange of {bytes} bytes"), 50, || {
            for _ in 0..50 {
                alone.exchange([(0, a.as_view())], [(0, b.as_view_mut())])?;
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
