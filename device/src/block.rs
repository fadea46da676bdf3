//! What the threads of a block do together.
//!
//! `executor/collectives.rs` repeats the order in which values are combined here.

use core::sync::atomic::Ordering::Relaxed;

use crate::span::Span;
use crate::{Pod, Thread};

/// The largest value that a block can reduce or scan.
pub(crate) const VALUE_BYTES: usize = 32;
/// The size of a block's scratch area in shared memory. It holds a value for each warp, then the
/// set of live warps, then a flag for the grid's reduction.
pub(crate) const SCRATCH_BYTES: usize = 32 * VALUE_BYTES + 16;
pub(crate) const HAS_REDUCED_AT: usize = 32 * VALUE_BYTES + 4;

/// # Blocks
///
/// Every thread of the block that has not exited must make the same call. A thread that has exited
/// counts as arrived, and adds nothing to a result. Each call is also a barrier.
impl<'k> Thread<'k> {
    /// Waits for the block, and shows each thread's writes to the others.
    ///
    /// Keep it out of an `if` that only some threads enter. The others then count as arrived only
    /// at their next barrier, or when they exit.
    #[inline(always)]
    #[track_caller]
    pub fn sync_block(self) {
        self.context.sync_block();
    }

    /// The number of threads that pass `true`.
    #[inline(always)]
    #[track_caller]
    pub fn block_tally(self, vote: bool) -> usize {
        self.context.tally(vote) as usize
    }

    /// Combines the threads' values, of up to 32 bytes, and gives the result to each.
    ///
    /// `combine` must be associative and commutative. The order is fixed, and the same on the CPU.
    #[inline(always)]
    #[track_caller]
    pub fn block_reduce<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        #[cfg(not(target_arch = "nvptx64"))]
        if let Some(total) = self.context.local().block_reduce(value, &combine) {
            return total;
        }
        let partial = self.warp_reduce(value, &combine);
        let (totals, warps) = self.share_warp_totals(partial, self.ballot(true));
        let mut total = totals.get(warps.trailing_zeros() as usize % 32);
        for warp in 1..self.warp_count() {
            if (warps & warps.wrapping_sub(1)) >> warp & 1 != 0 {
                total = combine(total, totals.get(warp));
            }
        }
        total
    }

    /// Combines the values, of up to 32 bytes, of the threads before this one, starting from
    /// `identity`. Gives that and the total of the whole block. `combine` must be associative.
    #[inline(always)]
    #[track_caller]
    pub fn block_scan<T: Pod>(self, value: T, identity: T, combine: impl Fn(T, T) -> T) -> (T, T) {
        #[cfg(not(target_arch = "nvptx64"))]
        if let Some([before, total]) = self.context.local().block_scan(value, identity, &combine) {
            return (before, total);
        }
        let live = self.ballot(true);
        let inclusive = self.scan_lanes(value, live, &combine);
        let below = live & !(u32::MAX << self.lane());
        let in_warp = self.shuffle(inclusive, (below | 1).ilog2() as usize);
        let (totals, warps) = self.share_warp_totals(inclusive, live);
        let (mut before, mut total) = (identity, identity);
        for warp in 0..self.warp_count() {
            if warp == self.warp_index() {
                before = total;
            }
            if warps >> warp & 1 != 0 {
                total = combine(total, totals.get(warp));
            }
        }
        (if below == 0 { before } else { combine(before, in_warp) }, total)
    }

    /// Shows the `total` of each warp's last `live` lane to the block. Also gives the live warps.
    #[inline(always)]
    #[track_caller]
    fn share_warp_totals<T: Pod>(self, total: T, live: u32) -> (Span<'k, T>, u32) {
        const {
            assert!(
                size_of::<T>() <= VALUE_BYTES,
                "a block reduces or scans values of up to 32 bytes; split this one"
            );
            assert!(
                align_of::<T>() <= 16,
                "a block reduces or scans values aligned to at most 16 bytes; split this one"
            );
        }
        let scratch = self.context.scratch();
        // SAFETY: the scratch area is aligned to 16, and has room for both.
        let (totals, mask) = unsafe {
            (Span::<T>::new(scratch, 32), Span::<u32>::new(scratch.add(32 * VALUE_BYTES), 1))
        };
        let is_last = self.lane() as u32 == (live | 1).ilog2();
        // This barrier also ends the reads of the collective before.
        let is_whole = self.block_tally(true) == self.block_size();
        if is_last {
            totals.set(self.warp_index(), total);
        }
        if !is_whole {
            mask.atomic(0).swap(0, Relaxed);
            self.sync_block();
            mask.atomic(0).fetch_or(1 << self.warp_index(), Relaxed);
        }
        self.sync_block();
        (totals, if is_whole { u32::MAX >> (32 - self.warp_count()) } else { mask.get(0) })
    }
}
