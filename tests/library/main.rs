//! `warplend-kernels` and `warplend-random`, on the device that `WARPLEND_DEVICE` names.

mod dense;
mod market;
mod random;
mod solvers;
mod sorting;
mod vector;
