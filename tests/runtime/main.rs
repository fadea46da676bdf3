//! Devices, memory, ordering and completions, on the device that `WARPLEND_DEVICE` names.

mod across;
mod asynchrony;
mod backlogs;
mod bounds;
mod cancellation;
mod contracts;
mod driver_errors;
mod expressions;
mod failures;
mod graphs;
mod host_memory;
mod interop;
mod isolation;
mod jam;
mod kernels;
mod ordering;
mod pools;
mod programs;
mod runner;
mod setup;
mod soak;
mod transfers;
mod unwinding;
mod usage;
