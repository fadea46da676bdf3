//! Devices, memory, ordering and completions, on the device that `WARPLEND_DEVICE` names.

mod asynchrony;
mod cancellation;
mod expressions;
mod graphs;
mod host_memory;
mod interop;
mod kernels;
mod ordering;
mod pools;
mod programs;
mod runner;
mod setup;
mod transfers;
