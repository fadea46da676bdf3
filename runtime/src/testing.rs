//! Planted faults, for warplend's own tests. None of this is stable.

use crate::order::{Access, Touch, Use};
use crate::{Device, Error, ErrorKind};

/// A kind of wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
    /// That of released memory's next owner.
    Reuse,
}

impl Wait {
    pub(crate) fn covers(self, earlier: &Use, later: &Touch) -> bool {
        self == match (earlier.writes, later.access) {
            (_, Access::Read) => Self::ReadAfterWrite,
            (false, _) => Self::WriteAfterRead,
            (true, _) => Self::WriteAfterWrite,
        }
    }
}

/// # Safety
/// Work will race, so it must not trust its data.
pub unsafe fn omit_wait(device: &Device, wait: Wait) {
    device.lock().omitted_wait = Some(wait);
}

pub fn inject_fault(device: &Device) {
    device.lock().fault =
        Some(Error::deferred(ErrorKind::Fault, "the device has faulted: a test said so"));
}
