//! Devices, memory, ordering and scheduling.

mod expressions;
mod graphs;
mod interop;
mod memory;
mod ordering;
mod runner;
mod setup;
