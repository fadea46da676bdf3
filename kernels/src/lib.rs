//! Vectors, sparse solvers, reductions and matrix products, written in warplend.

pub mod dense;
pub mod sparse;
mod vector;

pub use vector::*;
