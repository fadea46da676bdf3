//! Device and pinned memory, and the typed buffers and views over them.

mod buffer;
mod pinned;
pub mod pool;
mod scalar;
mod view;

use std::sync::{Arc, Mutex};

use crate::backend::{Address, Space};
use crate::order::{Access, KeepAlive, Mark, Touch, Wait};
use crate::{Device, Error, Result};

pub use buffer::DeviceBuffer;
pub use pinned::{Pinned, PinnedView, PinnedViewMut};
pub use scalar::DeviceScalar;
pub use view::{DeviceSlice, DeviceSliceMut, View, ViewMut};

/// That of every allocation.
pub const ALIGNMENT: usize = 256;

/// Memory with a track. Dropping it never blocks.
pub struct Allocation {
    pub device: Device,
    pub address: Address,
    /// The bytes that were asked for.
    pub bytes: usize,
    track: usize,
    source: Source,
}

enum Source {
    /// With the size of its block. Zero if it is empty.
    Pool(Space, usize),
    /// Dropping this releases the memory. The mutex only makes it `Sync`.
    Owner(Mutex<KeepAlive>),
}

impl Allocation {
    /// # Safety
    /// The memory is valid on `device`, and used by nothing else, while `owner` lives.
    pub unsafe fn adopt(
        device: &Device,
        space: Space,
        address: Address,
        bytes: usize,
        owner: KeepAlive,
    ) -> Self {
        let track = device.lock().tracks.open(Default::default(), space == Space::Pinned);
        Self {
            device: device.clone(),
            address,
            bytes,
            track,
            source: Source::Owner(Mutex::new(owner)),
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let source = std::mem::replace(&mut self.source, Source::Pool(Space::Device, 0));
        let wait = match source {
            Source::Pool(Space::Device, _) => Wait::Reuse,
            Source::Pool(Space::Pinned, _) => Wait::PinnedReuse,
            Source::Owner(_) => Wait::Release,
        };
        let mut state = self.device.lock();
        let mut uses = state.tracks.close(self.track);
        uses.retain(|it| !state.is_retired(it.mark) && !state.omits(wait));
        match source {
            Source::Pool(_, 0) => {}
            Source::Pool(space, bytes) => {
                state.pools[space as usize].give(pool::Block { address: self.address, bytes, uses })
            }
            Source::Owner(owner) if state.fault.is_some() => std::mem::forget(owner),
            Source::Owner(owner) => {
                drop(state);
                let owner = Arc::new(owner);
                for pending in &uses {
                    release_after(&self.device, pending.mark, Arc::clone(&owner));
                }
            }
        }
    }
}

/// Drops `owner` once the work is known to have ended. If the driver cannot tell, it is leaked.
fn release_after(device: &Device, mark: Mark, owner: impl Send + 'static) {
    let watched = device.clone();
    let release = move || {
        let has_ended = watched.lock().is_retired(mark);
        if has_ended { drop(owner) } else { std::mem::forget(owner) }
    };
    device.watch(mark, Box::new(release));
}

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
        assert!(offset <= self.bytes && bytes <= self.bytes - offset);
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
                "a buffer of one device ({own}) was given to a stream of another ({device}); copy its contents through the host"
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
        Error::new(crate::ErrorKind::OutOfMemory, format!("{len} elements of {} bytes are more than the {} bytes that can be addressed; ask for fewer", size_of::<T>(), isize::MAX))
    })
}
