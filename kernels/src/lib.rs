//! Vectors, sparse solvers, reductions and matrix products, written in warplend.

pub mod dense;
pub mod sparse;
mod vector;

pub use vector::{
    Fusion, Real, Vector, VectorOperand, VectorQueue, VectorReductions, VectorUpdates, fuse,
};

fn invalid(message: impl Into<String>) -> warplend::Error {
    warplend::Error::new(warplend::ErrorKind::InvalidInput, message)
}
