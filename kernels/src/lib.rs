//! Vectors, sparse solvers, reductions and matrix products, written in warplend.

mod vector;

pub use vector::{Fusion, Real, Vector, VectorQueue, fuse};
