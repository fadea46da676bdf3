//! Counting across tiles in a single pass, by Merrill and Garland's decoupled look-back.
//!
//! A block takes the next tile, publishes its count, and adds up those of the tiles before it until
//! it meets one that has published its whole prefix. Tiles are taken in order, so those have
//! started. The grouping differs between runs, so this is only for integers.

use std::sync::atomic::Ordering::Relaxed;

use warplend::Result;
use warplend::hardware::prefetch;
use warplend::prelude::*;

pub(crate) const THREADS: usize = 256;
pub(crate) const WARPS: usize = THREADS / 32;
/// In shared memory: a count for each warp, then the tile's index, then the count before the tile.
pub(crate) const SLOTS: usize = WARPS + 2;

/// A tile's status is a word with one of these above its count.
const TOTAL: u64 = 1 << 32;
const PREFIX: u64 = 2 << 32;

/// A status for each tile, and then the number of tiles taken.
pub(crate) fn statuses<'h>(queue: &impl Queue<'h>, tiles: usize) -> Result<DeviceBuffer<u64>> {
    queue.zeros(tiles + 1)
}

/// How many tiles ahead to prefetch. At about three times this distance, the cache drops them
/// before they are used.
pub(crate) fn prefetch_distance<'h>(queue: &impl Queue<'h>) -> usize {
    queue.device().info().multiprocessors as usize / 3
}

/// Prefetches a later block's tile, which keeps the memory busy while this one waits.
#[inline(always)]
pub(crate) fn prefetch_tile<T>(t: Thread, x: &[T], tile_len: usize, distance: usize) {
    let offset = t.local_index() * (128 / size_of::<T>().clamp(1, 128));
    if offset < tile_len
        && let Some(line) = x.get((t.block_index() + distance) * tile_len + offset)
    {
        prefetch(line);
    }
}

/// The tile that a block has taken.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'k> {
    pub index: usize,
    statuses: Cells<'k, u64>,
    slots: Shared<'k, [u32; SLOTS]>,
}

impl<'k> Tile<'k> {
    #[inline(always)]
    pub fn take(t: Thread, statuses: Cells<'k, u64>, slots: Shared<'k, [u32; SLOTS]>) -> Self {
        if t.local_index() == 0 {
            slots.set(WARPS, statuses.fetch_add(statuses.len() - 1, 1) as u32);
        }
        t.sync_block();
        Self { index: slots.get(WARPS) as usize, statuses, slots }
    }

    /// Given each warp's count in its last lane: the sum of those of all warps and tiles before.
    #[inline(always)]
    pub fn count_before(self, t: Thread, warp_count: u32) -> u32 {
        if t.lane() == 31 {
            self.slots.set(t.warp_index(), warp_count);
        }
        t.sync_block();
        let (mut before, mut total) = (0, 0);
        unroll!(WARPS, |warp| {
            before = if warp == t.warp_index() { total } else { before };
            total += self.slots.get(warp);
        });
        if t.warp_index() == 0 {
            let earlier = self.look_back(t, total);
            if t.lane() == 0 {
                self.slots.set(WARPS + 1, earlier);
            }
        }
        t.sync_block();
        self.slots.get(WARPS + 1) + before
    }

    /// For the first warp: the sum of all tiles before this one.
    #[inline(always)]
    fn look_back(self, t: Thread, total: u32) -> u32 {
        let publish = |flag: u64, count: u32| {
            if t.lane() == 0 {
                self.statuses.atomic(self.index).store(flag | u64::from(count), Relaxed);
            }
        };
        publish(TOTAL, total);
        let mut own = 0;
        let mut end = self.index;
        let mut tries = 0u32;
        loop {
            let status = end
                .checked_sub(1 + t.lane())
                .map_or(PREFIX, |earlier| self.statuses.atomic(earlier).load(Relaxed));
            let nearest = t.ballot(status >= PREFIX).trailing_zeros() as usize;
            if t.warp_any(status < TOTAL && t.lane() < nearest) {
                tries = tries.wrapping_add(1);
                if tries.is_multiple_of(16) {
                    t.spin();
                }
                continue;
            }
            if t.lane() <= nearest {
                own += status as u32;
            }
            if nearest < 32 {
                break;
            }
            end -= 32;
        }
        let before = t.warp_reduce(own, |a, b| a + b);
        publish(PREFIX, before + total);
        before
    }
}
