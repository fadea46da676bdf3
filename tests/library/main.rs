//! The libraries of kernels, on the device that `WARPLEND_DEVICE` names.

mod algorithms;
mod dense;
mod market;
mod matrices;
mod methods;
mod petsc;
mod preconditioners;
mod random;
mod resident_cg;
mod solvers;
mod sorting;
mod systems;
mod vector;
