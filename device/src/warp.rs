//! What the lanes of a warp do together.
//!
//! `executor/collectives.rs` repeats the order in which values are combined here.

use core::mem::MaybeUninit;

use crate::{Pod, Thread};

const FULL: u32 = u32::MAX;

/// Where a lane takes its value from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Lane(u32),
    Below(u32),
    Above(u32),
    Xor(u32),
}

/// # Warps
///
/// Every lane of the warp that has not exited must make the same call. A shuffle from a lane that
/// has exited, or that a partial warp lacks, gives an unspecified value. Votes, reductions and
/// scans leave such lanes out.
impl Thread<'_> {
    /// Waits for the warp, and shows each lane's writes to the others.
    #[inline(always)]
    #[track_caller]
    pub fn sync_warp(self) {
        self.context.sync_warp();
    }

    /// A bit for each lane that passes `true`.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u32 {
        self.context.ballot(vote)
    }

    /// Whether any lane passes `true`.
    #[inline(always)]
    #[track_caller]
    pub fn warp_any(self, vote: bool) -> bool {
        self.ballot(vote) != 0
    }

    /// Whether every lane passes `true`.
    #[inline(always)]
    #[track_caller]
    pub fn warp_all(self, vote: bool) -> bool {
        self.ballot(!vote) == 0
    }

    /// The `value` of lane `lane % 32`.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Pod>(self, value: T, lane: usize) -> T {
        self.exchange(value, Source::Lane(lane as u32 % 32))
    }

    /// The `value` of the lane `distance % 32` below this one, or its own if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_up<T: Pod>(self, value: T, distance: usize) -> T {
        self.exchange(value, Source::Below(distance as u32 % 32))
    }

    /// The `value` of the lane `distance % 32` above this one, or its own if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_down<T: Pod>(self, value: T, distance: usize) -> T {
        self.exchange(value, Source::Above(distance as u32 % 32))
    }

    /// The `value` of lane `lane() ^ mask % 32`.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_xor<T: Pod>(self, value: T, mask: usize) -> T {
        self.exchange(value, Source::Xor(mask as u32 % 32))
    }

    /// Combines the lanes' values, and gives the result to each.
    ///
    /// `combine` must be associative and commutative. The order is fixed, and the same on the CPU.
    #[inline(always)]
    #[track_caller]
    pub fn warp_reduce<T: Pod>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        #[cfg(not(target_arch = "nvptx64"))]
        if let Some(total) = self.context.local().warp_reduce(value, &combine) {
            return total;
        }
        let live = self.ballot(true);
        if live != FULL {
            return self.fold_lanes(value, live, FULL, &combine);
        }
        for mask in [16, 8, 4, 2, 1] {
            value = combine(value, self.shuffle_xor(value, mask));
        }
        value
    }

    /// Combines the values of the lanes up to and including this one. `combine` must be
    /// associative.
    #[inline(always)]
    #[track_caller]
    pub fn warp_scan<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        #[cfg(not(target_arch = "nvptx64"))]
        if let Some(so_far) = self.context.local().warp_scan(value, &combine) {
            return so_far;
        }
        self.scan_lanes(value, self.ballot(true), &combine)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn scan_lanes<T: Pod>(
        self,
        mut value: T,
        live: u32,
        combine: &impl Fn(T, T) -> T,
    ) -> T {
        if live != FULL {
            return self.fold_lanes(value, live, FULL >> (31 - self.lane()), combine);
        }
        for distance in [1, 2, 4, 8, 16] {
            let below = self.shuffle_up(value, distance);
            if self.lane() >= distance {
                value = combine(below, value);
            }
        }
        value
    }

    /// Folds the lanes that are both `live` and `wanted`, one by one. The lowest live lane must be
    /// among the wanted.
    #[inline(always)]
    #[track_caller]
    fn fold_lanes<T: Pod>(
        self,
        value: T,
        mut live: u32,
        wanted: u32,
        combine: &impl Fn(T, T) -> T,
    ) -> T {
        let mut total = self.shuffle(value, live.trailing_zeros() as usize);
        loop {
            live &= live.wrapping_sub(1);
            if live == 0 {
                return total;
            }
            let lane = live.trailing_zeros();
            let next = self.shuffle(value, lane as usize);
            if wanted >> lane & 1 != 0 {
                total = combine(total, next);
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    fn exchange<T: Pod>(self, value: T, source: Source) -> T {
        let mut result = MaybeUninit::<T>::uninit();
        let (from, to) = ((&raw const value).cast::<u8>(), result.as_mut_ptr().cast::<u8>());
        for index in 0..size_of::<T>().div_ceil(4) {
            let mut word = 0u32;
            let bytes = (size_of::<T>() - index * 4).min(4);
            // SAFETY: the bytes lie inside the values, and a `Pod` has no padding.
            unsafe {
                from.add(index * 4).copy_to_nonoverlapping((&raw mut word).cast(), bytes);
                word = self.context.shuffle(word, source);
                to.add(index * 4).copy_from_nonoverlapping((&raw const word).cast(), bytes);
            }
        }
        // SAFETY: every byte was written, and any bytes make a `Pod`.
        unsafe { result.assume_init() }
    }
}
