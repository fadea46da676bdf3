//! Vectors, sparse solvers and dense routines for [`warplend`], on the GPU and on the CPU.
//!
//! The kernels are compiled with this crate, so you write none of your own. Results stay on the
//! device until you ask for them, and so the host can queue a whole computation ahead of it.
//!
//! # Examples
//! This solves Poisson's equation on a grid, and then checks the answer on the device.
//!
//! ```
//! use warplend::prelude::*;
//! use warplend_kernels::Vector;
//! use warplend_kernels::sparse::{CsrMatrix, Method, Settings, Solver, Stencil};
//!
//! let stream = Device::auto()?.stream()?;
//! let a = CsrMatrix::<f64>::laplacian_2d([10, 10], Stencil::Star)?.upload(&stream)?;
//! let b = Vector::from_slice(&stream, &[1.0; 100])?;
//! let mut x = Vector::zeros(&stream, 100)?;
//!
//! let mut solver = Solver::new(&stream, &a, Settings::new(Method::Cg).rtol(1e-10))?;
//! let report = solver.solve(&stream, &b, &mut x)?.wait()?;
//! assert!(report.reason.is_converged());
//!
//! let mut residual = Vector::zeros(&stream, 100)?;
//! a.multiply(&stream, &x, &mut residual)?;
//! residual.axpy(&stream, -1.0, &b)?;
//! assert!(residual.norm2(&stream)?.get()? < 1e-8);
//! # Ok::<(), warplend::Error>(())
//! ```
//!
//! # Where to start
//!
//! | To | Use |
//! |---|---|
//! | scale, add and reduce vectors | [`Vector`], and [`fuse`] to do several steps in one pass |
//! | solve a sparse linear system | [`sparse`], beginning with [`sparse::Solver`] |
//! | multiply dense matrices, or sum, scan and count numbers | [`dense`] |
//! | write code for both `f32` and `f64` | [`Real`] |
//!
//! For your own element types and closures there is the crate `warplend-algorithms`, and for
//! several devices `warplend-mpi`.
//!
//! # Errors
//! Each function names its own errors, by their [`ErrorKind`](warplend::ErrorKind). One that takes
//! a stream or another queue also has these common errors:
//!
//! - `InvalidInput` if an argument is on another device than the queue.
//! - `OutOfMemory` if the device has no room for a result or a workspace.
//! - `Unsupported`, `Driver` or `Fault` if the device cannot load or launch a kernel.
//!
//! Work can also fail after it has been queued, as when it is cancelled or an input is poisoned. It
//! then poisons its outputs, and the error comes from whatever waits for them. So a function that
//! waits for the stream can give the error of earlier work.
#![warn(clippy::missing_errors_doc)]

pub mod dense;
pub mod sparse;
mod vector;

pub use vector::{
    Fusion, Real, Vector, VectorOperand, VectorQueue, VectorReductions, VectorUpdates, fuse,
};

fn invalid(message: impl Into<String>) -> warplend::Error {
    warplend::Error::new(warplend::ErrorKind::InvalidInput, message)
}
