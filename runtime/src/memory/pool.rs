//! Keeps released memory for reuse, in size classes.
//!
//! A block keeps its unfinished uses. Queued work simply waits for them, so device memory is reused
//! at once on the same stream. The host's writes are not queued, so it takes only finished blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Allocation, Source};
use crate::backend::{Address, Space};
use crate::order::{Locked, Mark, Uses, Wait};
use crate::{Device, Error, ErrorKind, Result};

const SMALLEST: usize = 256;

pub struct Block {
    pub address: Address,
    pub bytes: usize,
    pub uses: Uses,
}

#[derive(Default)]
pub struct Pool {
    idle: BTreeMap<usize, Vec<Block>>,
    pub idle_bytes: usize,
    /// All that has been taken from the back end.
    pub held: usize,
    pub peak: usize,
    pub limit: usize,
}

impl Pool {
    pub fn give(&mut self, block: Block) {
        self.idle_bytes += block.bytes;
        self.idle.entry(block.bytes).or_default().push(block);
    }

    /// Takes blocks out of the pool for good.
    pub fn take_idle(&mut self, is_wanted: impl Fn(&Block) -> bool) -> Vec<Block> {
        let taken: Vec<_> = self
            .idle
            .values_mut()
            .flat_map(|class| class.extract_if(.., |block| is_wanted(block)).collect::<Vec<_>>())
            .collect();
        let bytes: usize = taken.iter().map(|block| block.bytes).sum();
        (self.idle_bytes, self.held) = (self.idle_bytes - bytes, self.held - bytes);
        taken
    }

    /// Counts `bytes` against the limit, if there is room.
    pub fn reserve(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.limit.saturating_sub(self.held);
        self.held += if fits { bytes } else { 0 };
        self.peak = self.peak.max(self.held);
        fits
    }
}

/// Eight classes to each power of two waste an eighth at most. Past 1 GiB, that would be too much.
fn class_of(bytes: usize) -> usize {
    bytes.next_multiple_of((1 << bytes.max(1).ilog2() >> 3).clamp(SMALLEST, 128 << 20))
}

/// Who asks for memory.
#[derive(Clone, Copy)]
pub enum Taker {
    /// Work that is queued on this lane.
    Lane(usize),
    Host,
}

impl Locked<'_> {
    fn reuse(
        &mut self,
        space: Space,
        class: usize,
        is_fit: impl Fn(&Self, Mark) -> bool,
    ) -> Option<Block> {
        let blocks = self.pools[space as usize].idle.get(&class)?;
        let index =
            blocks.iter().rposition(|block| block.uses.iter().all(|it| is_fit(self, it.mark)))?;
        let pool = &mut self.pools[space as usize];
        pool.idle_bytes -= class;
        pool.idle.get_mut(&class).map(|blocks| blocks.remove(index))
    }

    /// The unfinished uses of idle blocks: the oldest on each lane.
    fn pending_uses(&self, space: Space, class: Option<usize>) -> Vec<Mark> {
        let classes =
            self.pools[space as usize].idle.range(class.unwrap_or(0)..=class.unwrap_or(usize::MAX));
        let uses = classes.flat_map(|(_, blocks)| blocks).flat_map(|block| &block.uses);
        let mut marks: Vec<_> =
            uses.map(|it| it.mark).filter(|&mark| !self.is_retired(mark)).collect();
        marks.sort_by_key(|mark| (mark.lane, mark.number));
        marks.dedup_by_key(|mark| mark.lane);
        marks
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
        let mut state = self.lock();
        state.check_fault()?;
        let limit = state.pools[space as usize].limit;
        let class = if bytes <= limit { class_of(bytes).min(limit) } else { return Ok(None) };
        let is_fit = |state: &Locked<'_>, mark: Mark| {
            state.is_retired(mark) || matches!(taker, Taker::Lane(lane) if lane == mark.lane)
        };
        let mut block = if bytes == 0 {
            Some(Block { address: SMALLEST, bytes: 0, uses: Uses::new() })
        } else {
            state.reuse(space, class, is_fit)
        };
        if block.is_none() {
            state
                .pending_uses(space, Some(class))
                .into_iter()
                .for_each(|mark| _ = state.is_done(mark));
            block = state.reuse(space, class, is_fit);
        }
        if block.is_none() {
            // Other libraries need memory too.
            let is_hoarding =
                space == Space::Device && state.pools[space as usize].idle_bytes > limit / 4;
            drop(state);
            if is_hoarding {
                self.release_idle(space);
            }
            let mut address = self.take_from_backend(space, class)?;
            if address.is_none() && self.release_idle(space) {
                address = self.take_from_backend(space, class)?;
            }
            block = address.map(|address| Block { address, bytes: class, uses: Uses::new() });
            state = self.lock();
        }
        Ok(block.map(|Block { address, bytes: size, uses }| {
            let track = state.tracks.open(uses, space == Space::Pinned);
            Arc::new(Allocation {
                device: self.clone(),
                address,
                bytes,
                track,
                source: Source::Pool(space, size),
            })
        }))
    }

    /// As `try_allocate`, but before it fails it waits for the work that holds released memory.
    #[track_caller]
    pub(crate) fn allocate(
        &self,
        space: Space,
        bytes: usize,
        taker: Taker,
    ) -> Result<Arc<Allocation>> {
        loop {
            if let Some(allocation) = self.try_allocate(space, bytes, taker)? {
                return Ok(allocation);
            }
            let state = self.lock();
            let Pool { held, idle_bytes, limit, .. } = state.pools[space as usize];
            let pending = state.pending_uses(space, None);
            drop(state);
            match pending.first() {
                Some(&mark) if bytes <= limit => self.wait_for(mark, Wait::Pacing)?,
                _ => {
                    return self
                        .try_allocate(space, bytes, taker)?
                        .ok_or_else(|| self.out_of_memory(space, bytes, held - idle_bytes, limit));
                }
            }
        }
    }

    pub(crate) fn out_of_memory(
        &self,
        space: Space,
        bytes: usize,
        used: usize,
        limit: usize,
    ) -> Error {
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

    fn take_from_backend(&self, space: Space, bytes: usize) -> Result<Option<Address>> {
        if !self.lock().pools[space as usize].reserve(bytes) {
            return Ok(None);
        }
        let (allocated, mut state) = (self.backend().allocate(space, bytes), self.lock());
        match allocated {
            Ok(Some(_)) => state.stats.driver_allocations += 1,
            _ => state.pools[space as usize].held -= bytes,
        }
        state.checked(allocated)
    }

    /// Frees the idle blocks whose work has ended, and tells whether there were any.
    pub(crate) fn release_idle(&self, space: Space) -> bool {
        let mut locked = self.lock();
        locked.pending_uses(space, None).into_iter().for_each(|mark| _ = locked.is_done(mark));
        let state = &mut *locked;
        let blocks = state.pools[space as usize].take_idle(|block| {
            block.uses.iter().all(|it| it.mark.number <= state.lanes[it.mark.lane].retired)
        });
        drop(locked);
        // SAFETY: the pool owned the blocks, and their work has ended.
        blocks
            .iter()
            .for_each(|block| unsafe { self.backend().free(space, block.address, block.bytes) });
        !blocks.is_empty()
    }

    /// Gives idle device and pinned memory back to the system. The driver may wait for the GPU.
    pub fn trim(&self) {
        self.release_idle(Space::Device);
        self.release_idle(Space::Pinned);
    }

    /// Caps the device memory that new allocations may bring the total to. It starts as all of it.
    pub fn set_memory_limit(&self, bytes: usize) {
        self.lock().pools[Space::Device as usize].limit = bytes;
        self.release_idle(Space::Device);
    }

    /// Caps pinned memory, staging included. It starts as a quarter of the host's memory.
    pub fn set_pinned_limit(&self, bytes: usize) {
        self.lock().pools[Space::Pinned as usize].limit = bytes;
        self.release_idle(Space::Pinned);
    }
}
