//! The libraries of kernels, on the device that `WARPLEND_DEVICE` names.

mod algorithms;
mod dense;
mod market;
mod random;
mod solvers;
mod sorting;
mod vector;
