//! Keeps released memory for reuse, in size classes.
//!
//! A block keeps its unfinished work. Queued work simply waits for that, so device memory is reused
//! at once on the same stream. The host's writes are not queued, so it takes only finished blocks.

mod shelves;

use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::backend::Space;
use crate::error::Result;
use crate::order::{Mark, Marks, Order, Wait};
use crate::patience::Patience;
use crate::sync::modelled::{Mutex, lock};
use shelves::{Shelves, Waiting};

pub use shelves::{Block, Taker, Usage};

const SMALLEST: usize = 256;
/// When no block is ready, at most this many groups of pending blocks are polled.
const MOST_POLLS: usize = 8;
/// Other libraries need device memory too. While more than a quarter of it is idle, a miss frees
/// the blocks that nobody has wanted for this long.
const STALE: Duration = Duration::from_secs(2);

/// A wait for released memory sleeps only after this long.
const SPIN: Duration = Duration::from_micros(500);

pub struct Pool {
    order: Arc<Order>,
    space: Space,
    /// The ledger may be locked inside this lock, but never the other way round.
    shelves: Mutex<Shelves>,
}

/// Eight classes to each power of two waste an eighth at most. Past 1 GiB, that would be too much.
fn class_of(bytes: usize) -> usize {
    bytes.next_multiple_of((1 << bytes.max(1).ilog2() >> 3).clamp(SMALLEST, 128 << 20))
}

impl Pool {
    pub fn new(order: &Arc<Order>, space: Space, limit: usize) -> Self {
        let mut shelves = Shelves::default();
        shelves.usage.limit = limit;
        Self { order: Arc::clone(order), space, shelves: Mutex::new(shelves) }
    }

    pub fn usage(&self) -> Usage {
        lock(&self.shelves).usage
    }

    pub fn set_limit(&self, bytes: usize) {
        lock(&self.shelves).usage.limit = bytes;
        self.trim();
    }

    pub fn give(&self, block: Block) {
        if block.bytes > 0 {
            lock(&self.shelves).give(block);
        }
    }

    /// Memory of unspecified contents, if it can be had without waiting for the device.
    pub fn try_take(&self, bytes: usize, taker: Taker) -> Result<Option<Block>> {
        self.order.check_fault()?;
        if bytes == 0 {
            return Ok(Some(Block { address: SMALLEST, bytes, pending: Marks::new() }));
        }
        let mut shelves = lock(&self.shelves);
        let Usage { limit, idle, .. } = shelves.usage;
        let class = if bytes <= limit { class_of(bytes).min(limit) } else { return Ok(None) };
        let latest = shelves.take_latest(class, |mark| self.order.is_known_retired(mark));
        if let Some(block) = latest.or_else(|| shelves.take(class, taker)) {
            return Ok(Some(block));
        }
        let waiting = shelves.next_waiting(class, MOST_POLLS);
        drop(shelves);
        self.poll(&waiting);
        if let Some(block) = lock(&self.shelves).take(class, taker) {
            return Ok(Some(block));
        }
        if self.space == Space::Device && idle > limit / 4 {
            self.poll_all();
            while self.free_one(|since| since.elapsed() > STALE) {}
        }
        self.take_from_backend(class, taker)
    }

    /// As `try_take`, but it waits for the work that holds released memory, if that could be enough.
    #[track_caller]
    pub fn take(&self, bytes: usize, taker: Taker) -> Result<Option<Block>> {
        let taken = self.try_take(bytes, taker)?;
        if taken.is_some() {
            return Ok(taken);
        }
        let take_when_released = || self.take_when_released(bytes, taker);
        match self.worth_waiting_for(bytes) {
            Some(mark) => {
                self.order.as_host_wait(mark.lane, Location::caller(), take_when_released)
            }
            None => take_when_released(),
        }
    }

    /// Waits until released memory makes room. It polls instead of waiting for one lane, since that
    /// may be stalled while another ends, or while a thread releases a buffer.
    fn take_when_released(&self, bytes: usize, taker: Taker) -> Result<Option<Block>> {
        let patience = Patience::spinning_for(SPIN);
        loop {
            let waiting = self.worth_waiting_for(bytes);
            if let Some(mark) = waiting.filter(|&mark| self.order.is_done(mark)) {
                // This gives the error, if that is why the poll has ended.
                self.order.wait_for(mark, Wait::Pacing)?;
            }
            let freed = lock(&self.shelves).freed;
            let taken = self.try_take(bytes, taker)?;
            // Memory that another thread is freeing is neither idle nor available yet.
            if taken.is_some() || waiting.is_none() && lock(&self.shelves).evicted == freed {
                return Ok(taken);
            }
            patience.pause();
        }
    }

    /// Some work that holds released memory, if the limit has room once all of that is free.
    fn worth_waiting_for(&self, bytes: usize) -> Option<Mark> {
        let mut shelves = lock(&self.shelves);
        let Usage { held, idle, limit, .. } = shelves.usage;
        let is_freeing = shelves.evicted > shelves.freed;
        let could_fit =
            bytes <= limit && (is_freeing || held - idle + class_of(bytes).min(limit) <= limit);
        shelves.any_pending().filter(|_| could_fit)
    }

    /// Counts memory from elsewhere against the limit, if room can be made for it.
    pub fn reserve(&self, bytes: usize) -> bool {
        if lock(&self.shelves).reserve(bytes) {
            return true;
        }
        self.poll_all();
        self.reserve_with(bytes, || self.make_room())
    }

    /// It frees no more than it must, so that the rest can still be reused.
    fn reserve_with(&self, bytes: usize, make_room: impl Fn() -> bool) -> bool {
        let fits = || lock(&self.shelves).reserve(bytes);
        while !fits() {
            if !make_room() {
                return fits();
            }
        }
        true
    }

    pub fn unreserve(&self, bytes: usize) {
        lock(&self.shelves).usage.held -= bytes;
    }

    /// Frees the idle blocks whose work has ended, and tells whether there were any.
    pub fn trim(&self) -> bool {
        let did_chores = self.order.do_chores();
        self.poll_all();
        std::iter::from_fn(|| self.free_one(|_| true).then_some(())).count() > 0 || did_chores
    }

    fn take_from_backend(&self, class: usize, taker: Taker) -> Result<Option<Block>> {
        // Asking every lane is left for when the blocks that are known to be free make no room.
        let mut is_reserved = self.reserve_with(class, || self.free_one(|_| true));
        if !is_reserved {
            self.poll_all();
            if let Some(block) = lock(&self.shelves).take(class, taker) {
                return Ok(Some(block));
            }
            is_reserved = self.reserve_with(class, || self.make_room());
        }
        if !is_reserved {
            return Ok(None);
        }
        let allocate = || self.order.backend().allocate(self.space, class);
        let allocated = match allocate() {
            Ok(None) if self.trim() => allocate(),
            first => first,
        };
        match allocated {
            Ok(Some(_)) => lock(&self.shelves).usage.driver_allocations += 1,
            _ => self.unreserve(class),
        }
        let block = |address| Block { address, bytes: class, pending: Marks::new() };
        Ok(self.order.checked(allocated)?.map(block))
    }

    /// Frees one block, or else the pinned vectors that wait for an idle device.
    fn make_room(&self) -> bool {
        self.free_one(|_| true) || self.space == Space::Pinned && self.order.do_chores()
    }

    fn free_one(&self, wanted: impl Fn(Instant) -> bool) -> bool {
        let Some(block) = lock(&self.shelves).evict(wanted) else { return false };
        // SAFETY: the pool owned the block, and its work has ended.
        unsafe { self.order.backend().free(self.space, block.address, block.bytes) };
        let mut shelves = lock(&self.shelves);
        shelves.usage.held -= block.bytes;
        shelves.freed += 1;
        true
    }

    fn poll_all(&self) {
        let waiting = lock(&self.shelves).all_waiting();
        self.poll(&waiting);
    }

    /// Learns which blocks of these groups have become free.
    fn poll(&self, waiting: &[Waiting]) {
        for group in waiting {
            group.pending.iter().for_each(|&mark| _ = self.order.is_done(mark));
            let mut shelves = lock(&self.shelves);
            let ledger = self.order.ledger();
            shelves.promote(group, |mark| ledger.is_retired(mark));
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // After a fault, nothing tells what is still in use.
        if self.order.drain().is_ok() {
            let blocks = lock(&self.shelves).take_all();
            // SAFETY: all work has ended, and the pool owned the blocks.
            blocks.for_each(|it| unsafe {
                self.order.backend().free(self.space, it.address, it.bytes)
            });
        }
    }
}
