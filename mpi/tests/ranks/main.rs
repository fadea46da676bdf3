//! Each test starts itself again under `mpirun`, on the device that `WARPLEND_DEVICE` names.

mod collectives;
mod examples;
mod failures;
mod launch;
mod messages;
mod solvers;
mod vectors;
