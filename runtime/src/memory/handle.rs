//! Device memory that is shared, not borrowed.

use std::fmt;
use std::sync::Arc;

use super::{Allocation, Region, View};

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

/// Keeps the memory of a view alive, without borrowing it.
#[doc(hidden)]
#[derive(PartialEq)]
pub struct RangeHandle {
    whole: Handle,
    offset: usize,
    bytes: usize,
}

impl RangeHandle {
    #[inline]
    pub fn new<T>(view: View<'_, T>) -> Self {
        let Region { owner, offset, bytes } = view.region;
        Self { whole: Handle(Arc::clone(owner)), offset, bytes }
    }

    /// The buffer or scalar that it is a part of.
    #[inline]
    pub fn whole(&self) -> &Handle {
        &self.whole
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.region().address() as u64
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        let end = (self.offset + self.bytes).min(other.offset + other.bytes);
        self.whole == other.whole && self.offset.max(other.offset) < end
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region { owner: &self.whole.0, offset: self.offset, bytes: self.bytes }
    }
}
