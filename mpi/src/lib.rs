//! One [`warplend`] program on several GPUs and many machines, with an MPI process for each device.
//!
//! A [`Communicator`] sends and reduces device buffers. Its transfers return at once, and are
//! ordered with kernels by the buffers that they touch. Vectors, matrices and solvers that are
//! split among the ranks build on it.
//!
//! # Examples
//! Start the program with `mpirun -n 4`, or with any other number of ranks.
//!
//! ```no_run
//! use warplend::prelude::*;
//! use warplend_mpi::mpi::{self, Threading};
//! use warplend_mpi::{Communicator, Reduction};
//!
//! let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).expect("called once");
//! let ranks = Communicator::new(&universe.world())?;
//! let stream = ranks.device().stream()?;
//! let mut total = stream.scalar(ranks.rank() as f64)?;
//! ranks.all_reduce(&mut total, Reduction::Sum)?;
//! let mean = (&total / ranks.size() as f64).eval(&stream)?; // queued behind the sum
//! assert_eq!(mean.get()?, (ranks.size() - 1) as f64 / 2.0);
//! # Ok::<(), warplend::Error>(())
//! ```
//!
//! # Where to start
//!
//! | To | Use |
//! |---|---|
//! | send, receive, broadcast or reduce buffers | [`Communicator`] |
//! | split rows among the ranks | [`Partition`] |
//! | fetch scattered elements from other ranks | [`Halo`] |
//! | solve a sparse system | [`DistributedVector`], [`DistributedMatrix`] and [`DistributedSolver`] |
//!
//! # Errors
//! Each function names its own errors, by their [`ErrorKind`](warplend::ErrorKind). One that
//! involves other ranks also has these common errors:
//!
//! - `InvalidInput` if the ranks' calls differ in kind, length or root, or if a buffer is on
//!   another device than the communicator's.
//! - `OutOfMemory` if a rank has too little device or pinned memory.
//! - `Cancelled` if a rank that is needed has dropped its communicator.
//! - `Unavailable` if MPI has been finalised.
//! - The error of any failed work that the data comes from, such as a `KernelPanic`. On other
//!   ranks, its message names the rank where it began.
//!
//! A call that waits for the other ranks returns these errors itself, on every rank. A call that
//! only queues work returns what its own rank finds at once. The rest comes from its completion, if
//! it has one, and as poison in what it would have written.
//!
//! If a process dies or MPI itself fails, MPI ends the job.
#![warn(clippy::missing_errors_doc)]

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
