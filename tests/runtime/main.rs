//! Devices, memory, ordering and completions, on the device that `WARPLEND_DEVICE` names.

mod asynchrony;
mod cancellation;
mod driver_errors;
mod expressions;
mod failures;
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
mod unwinding;
