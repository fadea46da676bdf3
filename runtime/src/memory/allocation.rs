//! Memory that the order knows of, from a pool or from elsewhere.

use std::sync::{Arc, Mutex};

use crate::backend::{Address, Space};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::order::{KeepAlive, Mark, Order, Wait};
use crate::pool::{Block, Taker, Usage};

/// A block of memory whose uses are tracked, so that work on it is ordered. Dropping it never
/// blocks.
pub struct Allocation {
    pub device: Device,
    pub address: Address,
    /// The bytes that were asked for.
    pub bytes: usize,
    pub(super) track: usize,
    source: Source,
}

enum Source {
    /// A block of a pool, with its size. An empty allocation has no block, and a size of zero.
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
        let track = device.order().ledger().tracks.open(&[], space == Space::Pinned);
        let source = Source::Owner(Mutex::new(owner));
        Self { device: device.clone(), address, bytes, track, source }
    }
}

impl Device {
    /// Memory of unspecified contents, if it can be had without waiting for the device.
    pub(crate) fn try_allocate(
        &self,
        space: Space,
        bytes: usize,
        taker: Taker,
    ) -> Result<Option<Arc<Allocation>>> {
        Ok(self.pool(space).try_take(bytes, taker)?.map(|block| self.track(space, bytes, block)))
    }

    /// As `try_allocate`, but before it fails it waits for the work that holds released memory.
    #[track_caller]
    pub(crate) fn allocate(
        &self,
        space: Space,
        bytes: usize,
        taker: Taker,
    ) -> Result<Arc<Allocation>> {
        let block = self.pool(space).take(bytes, taker)?;
        Ok(self.track(space, bytes, block.ok_or_else(|| self.out_of_memory(space, bytes))?))
    }

    fn track(&self, space: Space, bytes: usize, block: Block) -> Arc<Allocation> {
        let track = self.order().ledger().tracks.open(&block.pending, space == Space::Pinned);
        let source = Source::Pool(space, block.bytes);
        Arc::new(Allocation { device: self.clone(), address: block.address, bytes, track, source })
    }

    pub(super) fn out_of_memory(&self, space: Space, bytes: usize) -> Error {
        let Usage { held, idle, limit, .. } = self.pool(space).usage();
        let used = held - idle;
        let (kind, fix) = match space {
            Space::Device => ("device", "drop buffers, or work in pieces with `Device::pipeline`"),
            Space::Pinned => {
                ("pinned", "drop `Pinned` buffers, use a `Vec`, or call `Device::set_pinned_limit`")
            }
        };
        Error::new(
            ErrorKind::OutOfMemory,
            format!(
                "cannot allocate {bytes} bytes of {kind} memory on the {self}: {used} of at most {limit} are in use; {fix}"
            ),
        )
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
        let order = self.device.order();
        let pending = order.ledger().close_track(self.track, wait);
        match source {
            Source::Pool(space, bytes) => {
                self.device.pool(space).give(Block { address: self.address, bytes, pending });
            }
            Source::Owner(owner) if order.fault().is_some() => std::mem::forget(owner),
            Source::Owner(owner) => {
                let owner = Arc::new(owner);
                pending.into_iter().for_each(|mark| release_after(order, mark, Arc::clone(&owner)));
            }
        }
    }
}

/// Drops `owner` once the work is known to have ended. If the driver cannot tell, it is leaked.
pub fn release_after(order: &Arc<Order>, mark: Mark, owner: impl Send + 'static) {
    let watched = Arc::clone(order);
    let release = move || {
        let has_ended = watched.ledger().is_retired(mark);
        if has_ended { drop(owner) } else { std::mem::forget(owner) }
    };
    order.watch(mark, Box::new(release));
}
