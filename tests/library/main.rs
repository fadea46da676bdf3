//! The routines of `warplend-kernels`.

mod dense;
mod sparse;
mod vector;
