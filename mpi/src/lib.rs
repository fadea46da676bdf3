//! One program on several GPUs and many machines, on MPI.
//!
//! A [`Communicator`] sends and reduces device buffers. Its calls return at once, and are ordered with
//! kernels by the buffers that they touch. [`DistributedMatrix`] and [`DistributedSolver`] build on it.
//!
//! ```no_run
//! use warplend::prelude::*;
//! use warplend_mpi::mpi::{self, Threading};
//! use warplend_mpi::{Communicator, Reduction};
//!
//! let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).expect("MPI starts once");
//! let ranks = Communicator::new(&universe.world())?;
//! let stream = ranks.device().stream()?;
//! let mut total = stream.scalar(ranks.rank() as f64)?;
//! ranks.all_reduce(&mut total, Reduction::Sum)?;
//! let mean = (&total / ranks.size() as f64).eval(&stream)?; // queued behind the sum
//! println!("{}", mean.get()?);
//! # Ok::<(), warplend::Error>(())
//! ```

/// Compiles the manual's code as a test.
#[cfg(doctest)]
#[doc = include_str!("../../docs/mpi.md")]
mod manual {}

mod collectives;
mod communicator;
mod distributed;
mod engine;
mod messages;
mod parcel;
mod protocol;
mod reduction;
mod wire;

/// The bindings that it is built on, to start MPI with.
pub use mpi;

pub use communicator::Communicator;
pub use distributed::{DistributedMatrix, DistributedSolver, DistributedVector, Halo, Partition};
pub use reduction::{Reducible, Reduction};

fn invalid(message: impl Into<String>) -> warplend::Error {
    warplend::Error::new(warplend::ErrorKind::InvalidInput, message)
}
