//! Planted faults, for warplend's own tests. None of this is stable.

use crate::device::Device;
use crate::error::{Error, ErrorKind};

pub use crate::order::Wait;

/// Removes one kind of wait.
///
/// # Safety
/// Work will race, so it must not trust its data, and may use host memory after its borrow.
pub unsafe fn omit_wait(device: &Device, wait: Wait) {
    device.order().ledger().planted.omitted_wait = Some(wait);
}

/// Undoes [`omit_wait`].
pub fn restore_wait(device: &Device) {
    device.order().ledger().planted.omitted_wait = None;
}

/// Makes every later call fail, as after a hardware fault. Queued work still runs, and is waited for.
pub fn inject_fault(device: &Device) {
    device
        .order()
        .latch(Error::deferred(ErrorKind::Fault, "the device has faulted: a test said so"));
}

/// Makes the next submit report an error of the driver, after half of a replay's steps, or all of
/// any other work, has been queued.
pub fn fail_next_submit_halfway(device: &Device) {
    device.order().ledger().planted.fails_halfway = true;
}

/// Makes the next wait or poll of the host meet an error of the driver, and end at once.
pub fn fail_next_wait(device: &Device) {
    device.order().ledger().planted.fails_wait = true;
}
