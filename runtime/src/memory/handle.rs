//! Device memory that is shared, not borrowed.

use std::fmt;
use std::sync::Arc;

use super::Allocation;

/// Keeps the memory of a device buffer or scalar alive, without borrowing it.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Allocation>);

impl Handle {
    /// The memory's address on the device.
    pub fn address(&self) -> u64 {
        self.0.address as u64
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Handle {}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {:#x}", self.0.bytes, self.0.address)
    }
}
