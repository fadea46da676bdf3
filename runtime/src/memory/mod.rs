//! Device and pinned memory, and the typed buffers and views over them.

mod allocation;
mod buffer;
mod handle;
mod pinned;
mod scalar;
mod view;
mod viewable;

use std::sync::Arc;

use crate::backend::Address;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::order::{Access, Touch};

pub use allocation::{Allocation, release_after};
pub use buffer::DeviceBuffer;
pub use handle::{Handle, RangeHandle};
pub use pinned::{Pinned, PinnedView, PinnedViewMut};
pub use scalar::DeviceScalar;
pub use view::{DeviceSlice, DeviceSliceMut, View, ViewMut};
pub use viewable::{Viewable, view_of};

/// The alignment of every allocation.
pub const ALIGNMENT: usize = 256;

/// Bytes of an allocation.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub owner: &'a Arc<Allocation>,
    pub offset: usize,
    pub bytes: usize,
}

impl<'a> Region<'a> {
    #[inline]
    pub fn whole(owner: &'a Arc<Allocation>) -> Self {
        Self { owner, offset: 0, bytes: owner.bytes }
    }

    #[inline]
    pub fn address(self) -> Address {
        self.owner.address + self.offset
    }

    #[inline]
    pub fn part(self, offset: usize, bytes: usize) -> Self {
        assert!(offset <= self.bytes);
        assert!(bytes <= self.bytes - offset);
        Self { offset: self.offset + offset, bytes, ..self }
    }

    #[inline]
    pub fn touch(self, access: Access) -> Touch {
        Touch { track: self.owner.track, start: self.offset, end: self.offset + self.bytes, access }
    }

    #[inline(never)]
    pub fn check_device(self, device: &Device) -> Result<()> {
        match &self.owner.device {
            own if own == device => Ok(()),
            own => Err(Error::invalid(format!(
                "a buffer of one device ({own}) was given to a stream of another ({device}); bring it over with `Stream::copy_across`"
            ))),
        }
    }
}

/// Whether device memory can hold a `T`.
pub const fn is_element<T>() -> bool {
    size_of::<T>() > 0 && align_of::<T>() <= ALIGNMENT
}

/// The size of `len` elements.
pub fn bytes_of<T>(len: usize) -> Result<usize> {
    const {
        assert!(
            is_element::<T>(),
            "an element must not be empty, or aligned to more than 256 bytes"
        )
    };
    len.checked_mul(size_of::<T>()).filter(|&bytes| bytes <= isize::MAX as usize).ok_or_else(|| {
        Error::new(ErrorKind::OutOfMemory, format!("{len} elements of {} bytes are more than the {} bytes that can be addressed; ask for fewer", size_of::<T>(), isize::MAX))
    })
}
