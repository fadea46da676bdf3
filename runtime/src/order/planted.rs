//! The faults that tests can plant in a device.

use std::sync::Arc;

use super::Wait;
use crate::backend::{Address, Holding, Operation, Program, RawStream, Refusal, Ticket};
use crate::error::{Error, ErrorKind, Result};

#[derive(Default)]
pub struct Planted {
    pub omitted_wait: Option<Wait>,
    /// The next submit is made by [`submit_half`].
    pub fails_halfway: bool,
    /// The next wait or poll of the host reports an error, and does not wait.
    pub fails_wait: bool,
}

fn driver_error() -> Error {
    Error::deferred(ErrorKind::Driver, "the driver failed: a test said so")
}

/// Queues the first half of a replay's steps, or all of anything else, and then reports an error.
///
/// # Safety
/// As for `Backend::submit`.
pub(super) unsafe fn submit_half(
    backend: &Holding,
    stream: RawStream,
    operation: Operation<'_>,
    token: Option<Address>,
    ticket: Option<Ticket>,
) -> Result<(), Refusal> {
    let half;
    let operation = match operation {
        Operation::Replay(program) => {
            let steps = program.steps[..program.steps.len() / 2].to_vec();
            half = Arc::new(Program::new(steps, program.state));
            Operation::Replay(&half)
        }
        whole => whole,
    };
    // SAFETY: it names no more than the caller promises, and a back end keeps its program alive.
    unsafe { backend.submit(stream, operation, token, ticket) }?;
    Err(Refusal::halfway(driver_error()))
}

impl Planted {
    pub(super) fn before_wait(&mut self) -> Result<()> {
        if std::mem::take(&mut self.fails_wait) { Err(driver_error().given()) } else { Ok(()) }
    }
}
