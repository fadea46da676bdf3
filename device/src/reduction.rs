//! A reduction over all threads of a launch, with no grid barrier.
//!
//! Each block stores its total and counts itself in the launch's state. The last one to do so
//! combines the totals, in an order that does not depend on which block it is, and clears the count.
//! A block that has not reduced counts itself as it ends, so the next launch always finds zero. The
//! entry point sees to that, since a destructor could be skipped.
//!
//! `executor/collectives.rs` repeats the order in which a block's values are combined here.

use core::sync::atomic::Ordering::{self, AcqRel, Relaxed};

use crate::abi::{Frame, Param, Word, read_value};
use crate::block::{HAS_REDUCED_AT, VALUE_BYTES};
use crate::span::Span;
use crate::{Atomic, Pod, Thread, sys};

const WARP: usize = Thread::WARP_SIZE;
/// The count's low half has the blocks that have come. Its high half has those that did not reduce.
const ABSENT: u64 = 1 << 32;

/// Combines one value from each thread of a launch, with the same bits on every run.
///
/// Choose it for a sum, a maximum or the like over all of a kernel's threads. Atomic additions on
/// [`Cells`](crate::Cells) can sum too, but in an order that varies, so a sum of floats rounds
/// differently from run to run. Here the order depends only on the shape of the launch, and the
/// value can be of any `Pod` type.
///
/// The host passes a `&mut DeviceScalar<T>` for the result, or any other output of one element. A
/// kernel can have one such parameter. For several results, reduce an array or a struct.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn largest(t: Thread, x: &[u32], result: warplend::GridReduction<u32>) {
///     let own = x.iter().skip(t.global_index()).step_by(t.global_size()).max();
///     // A thread with no element takes part too, with a value that changes nothing.
///     result.reduce(own.copied().unwrap_or(0), u32::max);
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let x = stream.buffer_from((0..5000).collect::<Vec<u32>>())?;
/// let mut result = stream.scalar(0)?;
/// largest(&stream, 1024, &x, &mut result)?;
/// assert_eq!(result.get()?, 4999);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Panics
///
/// [`reduce`](Self::reduce) panics if some threads of the launch call it and others end without it.
///
/// # Cost
///
/// Each block combines its threads' values with shuffles and a few barriers, stores its total in a
/// temporary buffer, and makes one atomic operation. The last block to finish combines the totals
/// of all. So for a long input, launch a few thousand blocks at most, and let each thread loop.
pub struct GridReduction<'k, T: Pod> {
    t: Thread<'k>,
    result: Span<'k, T>,
    block_totals: Span<'k, T>,
}

impl<T: Pod> GridReduction<'_, T> {
    /// Combines the threads' values in the order of their [`global_index`](Thread::global_index),
    /// and stores the result. If no thread makes this call, the old result stays.
    ///
    /// `combine` must be associative, but need not be commutative. The grouping depends only on the
    /// numbers of blocks and threads, and is the same on the CPU.
    ///
    /// One thread also gets the result, and sees all that the others wrote before this call.
    ///
    /// # Panics
    /// If some threads of the launch make this call and others end without it.
    #[inline(always)]
    #[track_caller]
    pub fn reduce(self, value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
        let Self { t, result, block_totals } = self;
        let mut total = block_total(t, value, &combine);
        if t.block_count() > 1 {
            if !publish(t, total, block_totals) {
                return None;
            }
            total = launch_total(t, block_totals, &combine);
        }
        if t.local_index() != 0 {
            return None;
        }
        result.set(0, total);
        Some(total)
    }
}

/// A word that is not zero once the block has counted itself. Only the first thread uses it.
#[inline(always)]
fn has_reduced(t: Thread<'_>) -> Span<'_, u32> {
    // SAFETY: the scratch area has this aligned word, and no reference to it exists.
    unsafe { Span::new(t.context.scratch().add(HAS_REDUCED_AT), 1) }
}

/// Ends a thread of a kernel that has a [`GridReduction`].
#[inline(always)]
pub(crate) fn leave(t: Thread<'_>) {
    if t.local_index() == 0 && t.block_count() > 1 && has_reduced(t).get(0) == 0 {
        count_block(t, 1 + ABSENT, Relaxed);
    }
}

/// Stores the first thread's `total`. Tells each thread whether all blocks' totals are now there.
#[inline(always)]
#[track_caller]
fn publish<T: Pod>(t: Thread<'_>, total: T, block_totals: Span<'_, T>) -> bool {
    let mut is_last = false;
    if t.local_index() == 0 {
        has_reduced(t).set(0, 1);
        block_totals.set(t.block_index(), total);
        is_last = count_block(t, 1, AcqRel);
    }
    if t.block_size() == 1 { is_last } else { t.block_tally(is_last) != 0 }
}

/// Adds this block's `share` to the count. Gives whether it is the last, and all have reduced.
#[inline(always)]
#[track_caller]
fn count_block(t: Thread<'_>, share: u64, order: Ordering) -> bool {
    // SAFETY: the launch has this word to itself, and only ever uses it atomically.
    let counter = unsafe { Atomic::<u64>::new(t.context.ticket()) };
    let count = counter.fetch_add(share, order).wrapping_add(share);
    let (blocks, absent) = (t.block_count(), (count / ABSENT) as usize);
    if (count % ABSENT) as usize != blocks {
        return false;
    }
    counter.store(0, Relaxed);
    // Blocks that see a cancellation may leave, and the launch then fails as cancelled.
    if absent != 0 && absent != blocks && !t.is_cancelled() {
        sys::fail(
            "\u{1} of \u{1} blocks ended without `GridReduction::reduce`; call it in every thread \
             of the launch, or in none",
            [absent, blocks, 0],
        );
    }
    absent == 0
}

/// Combines the values of all the block's threads, in its first.
#[inline(always)]
#[track_caller]
fn block_total<T: Pod>(t: Thread<'_>, value: T, combine: &impl Fn(T, T) -> T) -> T {
    // Without a barrier, the CPU needs no fibers.
    if t.block_size() == 1 {
        return value;
    }
    #[cfg(not(target_arch = "nvptx64"))]
    if let Some(total) = t.context.local().block_fold(value, combine) {
        return total;
    }
    // This barrier also ends the reads of the collective before.
    let present = t.block_tally(true);
    if present != t.block_size() {
        sys::fail(
            "only \u{1} of a block's \u{1} threads reached `GridReduction::reduce`; call it in \
             every thread of the launch, or in none",
            [present, t.block_size(), 0],
        );
    }
    fold_threads(t, value, t.block_size(), combine)
}

/// Combines all blocks' totals, in this block's first thread. Each thread takes a run of them.
#[inline(always)]
#[track_caller]
fn launch_total<T: Pod>(t: Thread<'_>, totals: Span<'_, T>, combine: &impl Fn(T, T) -> T) -> T {
    // The runtime keeps the number of blocks to 32 bits, in which division is much shorter.
    let blocks = totals.len as u32;
    let run = blocks.div_ceil(t.block_size() as u32).max(1);
    let runs = blocks.div_ceil(run) as usize;
    let first = t.local_index() * run as usize;
    let mut total = T::zeroed();
    if first < totals.len {
        total = totals.get(first);
        for block in first + 1..totals.len.min(first + run as usize) {
            total = combine(total, totals.get(block));
        }
    }
    if t.block_size() == 1 { total } else { fold_threads(t, total, runs, combine) }
}

/// Combines the values of the block's first `count` threads as a binary tree, in the very first.
///
/// All the block's threads call it, and a barrier has ended their reads of the scratch area.
#[inline(always)]
#[track_caller]
fn fold_threads<T: Pod>(t: Thread<'_>, value: T, count: usize, combine: &impl Fn(T, T) -> T) -> T {
    let mut total = value;
    for distance in [1, 2, 4, 8, 16] {
        total = fold_step(t, total, distance, count, combine);
    }
    let warps = count.div_ceil(WARP);
    total = gather_warp_totals(t, total, warps);
    if t.warp_index() == 0 {
        let mut distance = 1;
        while distance < t.warp_count() {
            total = fold_step(t, total, distance, warps, combine);
            distance *= 2;
        }
    }
    total
}

/// One level of the tree over `count` threads. `combine` sees no other pair, on which it could panic.
#[inline(always)]
#[track_caller]
fn fold_step<T: Pod>(
    t: Thread<'_>,
    value: T,
    distance: usize,
    count: usize,
    combine: &impl Fn(T, T) -> T,
) -> T {
    let above = t.shuffle_down(value, distance);
    let me = t.local_index();
    if (me & (2 * distance - 1) == 0) & (me + distance < count) {
        combine(value, above)
    } else {
        value
    }
}

/// Gives thread `w`, for each `w` below `warps`, the value of the first lane of warp `w`.
///
/// A value that is too large for the block's scratch area passes through it in parts.
#[inline(always)]
#[track_caller]
fn gather_warp_totals<T: Pod>(t: Thread<'_>, own: T, warps: usize) -> T {
    const WORDS: usize = VALUE_BYTES / 4;
    // SAFETY: the scratch area is aligned to 16, and has room for such a part from each warp.
    let scratch = unsafe { Span::<u32>::new(t.context.scratch(), 32 * WORDS) };
    let mut gathered = own;
    let (from, to) = ((&raw const own).cast::<u8>(), (&raw mut gathered).cast::<u8>());
    for part in 0..size_of::<T>().div_ceil(VALUE_BYTES) {
        let words = (size_of::<T>() - part * VALUE_BYTES).div_ceil(4).min(WORDS);
        let bytes_of = |word: usize| {
            let start = part * VALUE_BYTES + 4 * word;
            (start, (size_of::<T>() - start).min(4))
        };
        if part > 0 {
            t.sync_block();
        }
        if t.lane() == 0 {
            for index in 0..words {
                let (start, len) = bytes_of(index);
                let mut word = 0u32;
                // SAFETY: the bytes lie inside the value, and a `Pod` has no padding.
                unsafe { from.add(start).copy_to_nonoverlapping((&raw mut word).cast(), len) };
                scratch.set(t.warp_index() * WORDS + index, word);
            }
        }
        t.sync_block();
        if t.local_index() < warps {
            for index in 0..words {
                let (start, len) = bytes_of(index);
                let word = scratch.get(t.lane() * WORDS + index);
                // SAFETY: the bytes lie inside the value, and any bytes make a `Pod`.
                unsafe { to.add(start).copy_from_nonoverlapping((&raw const word).cast(), len) };
            }
        }
    }
    gathered
}

// SAFETY: takes the address of the result, and that of the blocks' totals.
unsafe impl<'k, T: Pod> Param<'k> for GridReduction<'k, T> {
    const WORDS: usize = 2;

    #[inline(always)]
    unsafe fn read(words: *const Word, frame: &mut Frame<'k>) -> Self {
        let t = frame.thread();
        frame.has_reduction = true;
        if t.local_index() == 0 {
            has_reduced(t).set(0, 0);
        }
        // SAFETY: the host lent one element exclusively to this parameter. If there are several
        // blocks, which alone use the totals, it has allocated an element for each.
        unsafe {
            let span = |word, len| Span::new(t.context.global(read_value(words.add(word))), len);
            Self { t, result: span(0, 1), block_totals: span(1, t.block_count()) }
        }
    }
}
