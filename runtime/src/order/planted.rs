//! The faults that tests can plant in a device.

use super::Wait;
use crate::backend::Refusal;
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub struct Planted {
    pub omitted_wait: Option<Wait>,
    /// The next submit reports an error, though its work has been queued.
    pub fails_halfway: bool,
    /// The next wait of the host reports an error, and does not wait.
    pub fails_wait: bool,
}

fn driver_error() -> Error {
    Error::deferred(ErrorKind::Driver, "the driver failed: a test said so")
}

impl Planted {
    pub(super) fn after_submit(&mut self) -> Result<(), Refusal> {
        let fails = std::mem::take(&mut self.fails_halfway);
        if fails { Err(Refusal::halfway(driver_error())) } else { Ok(()) }
    }

    pub(super) fn before_wait(&mut self) -> Result<()> {
        if std::mem::take(&mut self.fails_wait) { Err(driver_error().given()) } else { Ok(()) }
    }
}
