//! `warplend-kernels`, on the device that `WARPLEND_DEVICE` names.

mod dense;
mod market;
mod solvers;
mod vector;
