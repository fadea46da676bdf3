//! `warplend-kernels`, on the device that `WARPLEND_DEVICE` names.

mod market;
mod solvers;
mod vector;
