//! Prefix sums and compaction in a single pass, by Merrill and Garland's decoupled look-back.
//!
//! A block takes the next tile, publishes its total, and adds up those of the tiles before it until
//! it meets one that has published its whole prefix. Tiles are taken in order, so those have
//! started.

use std::sync::atomic::Ordering::Relaxed;

use warplend::Result;
use warplend::hardware::prefetch;
use warplend::prelude::*;

use super::{Element, Word, check_lengths};

const THREADS: usize = 256;
const WARPS: usize = THREADS / 32;
/// The chunks of four that a thread holds.
const CHUNKS: usize = 8;
const TILE: usize = THREADS * CHUNKS * 4;

/// A tile's status is a word with one of these above its value.
const TOTAL: u64 = 1 << 32;
const PREFIX: u64 = 2 << 32;

/// `statuses` has a word for each tile, and then the number of tiles taken.
#[inline(always)]
fn take_tile(t: Thread, statuses: Cells<u64>, slot: Shared<[u32; 1]>) -> usize {
    if t.local_index() == 0 {
        slot.set(0, statuses.fetch_add(statuses.len() - 1, 1) as u32);
    }
    t.sync_block();
    slot.get(0) as usize
}

/// For the first warp: the sum of all tiles before this one.
#[inline(always)]
fn look_back<T: Word>(t: Thread, statuses: Cells<u64>, tile: usize, total: T) -> T {
    let publish = |flag: u64, value: T| {
        if t.lane() == 0 {
            statuses.atomic(tile).store(flag | u64::from(value.to_word()), Relaxed);
        }
    };
    publish(TOTAL, total);
    let mut own = T::NOTHING;
    let mut end = tile;
    let mut tries = 0u32;
    loop {
        let status = end
            .checked_sub(1 + t.lane())
            .map_or(PREFIX, |earlier| statuses.atomic(earlier).load(Relaxed));
        let nearest = t.ballot(status >= PREFIX).trailing_zeros() as usize;
        if t.warp_any(status < TOTAL && t.lane() < nearest) {
            tries = tries.wrapping_add(1);
            if tries.is_multiple_of(16) {
                t.spin();
            }
            continue;
        }
        if t.lane() <= nearest {
            own = T::from_word(status as u32).plus(own);
        }
        if nearest < 32 {
            break;
        }
        end -= 32;
    }
    let before = t.warp_reduce(own, T::plus);
    publish(PREFIX, before.plus(total));
    before
}

/// The sum of all that comes before this lane's chunk in its warp, given the chunk's `total`. It
/// adds the chunks of all lanes to `warp_total`.
#[inline(always)]
fn scan_in_warp<T: Word>(t: Thread, total: T, warp_total: &mut T) -> T {
    let mut inclusive = total;
    unroll!(5, |step| {
        let below = t.shuffle_up(inclusive, 1 << step);
        inclusive = if t.lane() >= 1 << step { below.plus(inclusive) } else { inclusive };
    });
    let below = t.shuffle_up(inclusive, 1);
    let before = if t.lane() == 0 { *warp_total } else { warp_total.plus(below) };
    *warp_total = warp_total.plus(t.shuffle(inclusive, 31));
    before
}

/// The sum of all that comes before this warp, and the sum to the end of its tile.
#[inline(always)]
fn scan_warps<T: Word>(
    t: Thread,
    warp_total: T,
    statuses: Cells<u64>,
    tile: usize,
    warps: Shared<[T; WARPS + 1]>,
) -> (T, T) {
    if t.lane() == 0 {
        warps.set(t.warp_index(), warp_total);
    }
    t.sync_block();
    let (mut before, mut total) = (T::NOTHING, T::NOTHING);
    unroll!(WARPS, |warp| {
        before = if warp == t.warp_index() { total } else { before };
        total = total.plus(warps.get(warp));
    });
    if t.warp_index() == 0 {
        let earlier = look_back(t, statuses, tile, total);
        if t.lane() == 0 {
            warps.set(WARPS, earlier);
        }
    }
    t.sync_block();
    let earlier = warps.get(WARPS);
    (earlier.plus(before), earlier.plus(total))
}

/// Where this thread's chunk `k` starts in its tile.
#[inline(always)]
fn place(t: Thread, k: usize) -> usize {
    4 * ((t.warp_index() * CHUNKS + k) * 32 + t.lane())
}

#[inline(always)]
fn load_tile<T: Element>(t: Thread, x: &[T], tile: usize) -> [[T; 4]; CHUNKS] {
    let rest = &x[tile * TILE..];
    let mut chunks = [[T::NOTHING; 4]; CHUNKS];
    match rest.first_chunk::<TILE>().filter(|whole| whole.as_ptr().addr().is_multiple_of(16)) {
        Some(whole) => unroll!(CHUNKS, |k| chunks[k] = whole.chunk(place(t, k))),
        None => unroll!(CHUNKS, |k| chunks[k] = rest.chunk(place(t, k))),
    }
    chunks
}

#[kernel(instances(T = [f32, i32, u32]), block = 256, min_blocks = 4)]
fn scan<T: Word>(
    t: Thread,
    is_inclusive: bool,
    ahead: usize,
    x: &[T],
    y: Cells<T>,
    statuses: Cells<u64>,
    slot: Shared<[u32; 1]>,
    warps: Shared<[T; WARPS + 1]>,
) {
    // Prefetching for a later block keeps the memory busy while this one waits. The threads' lines
    // of 128 bytes make up a tile.
    if let Some(line) = x.get((t.block_index() + ahead) * TILE + t.local_index() * (TILE / THREADS))
    {
        prefetch(line);
    }
    let tile = take_tile(t, statuses, slot);
    let mut chunks = load_tile(t, x, tile);
    let mut totals = [T::NOTHING; 4];
    // Later tiles wait for the total, so that comes first, by the shortest way.
    unroll!(CHUNKS, |k| unroll!(4, |i| totals[i] = totals[i].plus(chunks[k][i])));
    let total = totals[0].plus(totals[1]).plus(totals[2].plus(totals[3]));
    let (mut before, _) = scan_warps(t, t.warp_reduce(total, T::plus), statuses, tile, warps);
    let first = tile * TILE + place(t, 0);
    unroll!(CHUNKS, |k| {
        let [a, b, c, d] = chunks[k];
        let mut sum = scan_in_warp(t, a.plus(b).plus(c).plus(d), &mut before);
        unroll!(4, |i| {
            let next = sum.plus(chunks[k][i]);
            (chunks[k][i], sum) = (if is_inclusive { next } else { sum }, next);
        });
        let start = first + 128 * k;
        if start + 4 <= y.len() {
            y.set_chunk(start, chunks[k]);
        } else {
            unroll!(3, |i| if start + i < y.len() {
                y.set(start + i, chunks[k][i]);
            });
        }
    });
}

#[kernel(instances(T = [f32, f64, i32, u32, i64, u64]), block = 256)]
fn keep_flagged<T: Element>(
    t: Thread,
    x: &[T],
    flags: &[u8],
    y: Cells<T>,
    count: Cells<u32>,
    statuses: Cells<u64>,
    slot: Shared<[u32; 1]>,
    warps: Shared<[u32; WARPS + 1]>,
) {
    let tile = take_tile(t, statuses, slot);
    let mut kept = [[0; 4]; CHUNKS];
    let mut places = [0; CHUNKS];
    let mut warp_total = 0;
    unroll!(CHUNKS, |k| kept[k] = flags.chunk(tile * TILE + place(t, k)));
    unroll!(CHUNKS, |k| {
        let count = kept[k].iter().filter(|&&flag| flag != 0).count() as u32;
        places[k] = scan_in_warp(t, count, &mut warp_total);
    });
    let (before, total) = scan_warps(t, warp_total, statuses, tile, warps);
    unroll!(CHUNKS, |k| unroll!(4, |i| if kept[k][i] != 0 {
        y.set((before + places[k]) as usize, x[tile * TILE + place(t, k) + i]);
        places[k] += 1;
    }));
    if tile + 1 == t.block_count() && t.local_index() == 0 {
        count.set(0, total);
    }
}

fn run<'h, T: Word>(
    queue: &impl Queue<'h>,
    is_inclusive: bool,
    x: warplend::View<'_, T>,
    mut y: warplend::ViewMut<'_, T>,
) -> Result<()> {
    check_lengths(x.len(), y.len())?;
    let tiles = x.len().div_ceil(TILE);
    // The tiles to prefetch ahead. At about three times this, the cache drops them unused.
    let ahead = queue.device().info().multiprocessors as usize / 3;
    scan::<T>(
        queue,
        tiles * THREADS,
        is_inclusive,
        ahead,
        x,
        write_only(&mut y),
        &mut queue.zeros(tiles + 1)?,
    )
    .map(drop)
}

/// Sets each `y[i]` to the sum of `x[..=i]`. The rounding of floats may differ between runs.
///
/// # Errors
/// `InvalidInput` if `x` and `y` differ in length. See also [the common errors](crate#errors).
pub fn inclusive_scan<'h, T: Word>(
    queue: &impl Queue<'h>,
    x: &impl DeviceSlice<Element = T>,
    y: &mut impl DeviceSliceMut<Element = T>,
) -> Result<()> {
    run(queue, true, x.as_view(), y.as_view_mut())
}

/// Sets each `y[i]` to the sum of `x[..i]`. The rounding of floats may differ between runs.
///
/// # Errors
/// `InvalidInput` if `x` and `y` differ in length. See also [the common errors](crate#errors).
pub fn exclusive_scan<'h, T: Word>(
    queue: &impl Queue<'h>,
    x: &impl DeviceSlice<Element = T>,
    y: &mut impl DeviceSliceMut<Element = T>,
) -> Result<()> {
    run(queue, false, x.as_view(), y.as_view_mut())
}

/// Copies the elements of `x` whose flag is not zero to the front of `y`, in order, and gives their
/// number.
///
/// # Errors
/// `InvalidInput` if `x`, `flags` and `y` differ in length, or have 2^32 elements or more. See also
/// [the common errors](crate#errors).
pub fn compact<'h, T: Element>(
    queue: &impl Queue<'h>,
    x: &impl DeviceSlice<Element = T>,
    flags: &impl DeviceSlice<Element = u8>,
    y: &mut impl DeviceSliceMut<Element = T>,
) -> Result<DeviceScalar<u32>> {
    let len = x.as_view().len();
    let mut count = queue.scalar(0)?;
    check_lengths(len, y.as_view().len())?;
    if flags.as_view().len() != len || len > u32::MAX as usize {
        return Err(crate::invalid(format!(
            "there are {} flags for {len} elements; give one for each of at most {}",
            flags.as_view().len(),
            u32::MAX
        )));
    }
    let tiles = len.div_ceil(TILE);
    keep_flagged::<T>(queue, tiles * THREADS, x, flags, y, &mut count, &mut queue.zeros(tiles + 1)?)
        .map(|_| count)
}
