//! Keeping the elements that pass a test, in one pass.
//!
//! Each warp packs its elements in shared memory, so that its stores are coalesced.

use warplend::prelude::*;
use warplend::{Result, ViewMut};

use crate::elements::{Count, Elements, check_lengths, length};
use crate::items::{chunk_start, items_in, larger, load_chunks, with_items};
use crate::look_back::{self, SLOTS, THREADS, Tile, WARPS, prefetch_tile};
use crate::output::check_fits_u32;

/// A thread has `LOADS` chunks of `N` elements: at most 8 of 4. `PACKED` is the length of a tile,
/// or 1 if a thread has one large element, which it stores itself. Unless `HAS_REST`, the elements
/// that fail are dropped.
#[kernel(block = 256, min_blocks = if size_of::<T>() <= 16 { 4 } else { 1 })]
fn split<T: Pod, F, const N: usize, const LOADS: usize, const PACKED: usize, const HAS_REST: bool>(
    t: Thread,
    count: &[u32],
    x: &[T],
    kept: Cells<T>,
    kept_count: Cells<u32>,
    rest: Cells<T>,
    rest_count: Cells<u32>,
    keep: F,
    ahead: usize,
    statuses: Cells<u64>,
    slots: Shared<[u32; SLOTS]>,
    packed: Shared<[T; PACKED]>,
) where
    F: Fn(T) -> bool + Copy + 'static,
{
    let x = &x[..length(count, x.len())];
    let share = 32 * N * LOADS;
    prefetch_tile(t, x, WARPS * share, ahead);
    let tile = Tile::take(t, statuses, slots);
    let last_tile = x.len().saturating_sub(1) / (WARPS * share);
    if tile.index > last_tile {
        return;
    }
    let first = x.len().min((tile.index * WARPS + t.warp_index()) * share);
    let part = &x[first..x.len().min(first + share)];
    let place = |k: usize, i: usize| chunk_start::<N>(t, k) + i;

    let mut passes = 0u32;
    let mut test =
        |k: usize, i: usize, element: T| passes |= u32::from(keep(element)) << (N * k + i);
    let mut chunks = [[T::zeroed(); N]; LOADS];
    if let Some(whole) = load_chunks(t, part) {
        chunks = whole;
        unroll!(LOADS, |k| unroll!(N, |i| test(k, i, chunks[k][i])));
    } else {
        unroll!(LOADS, |k| unroll!(N, |i| if let Some(&element) = part.get(place(k, i)) {
            chunks[k][i] = element;
        }));
        for (k, i) in (0..N * LOADS).map(|item| (item / N, item % N)) {
            if let Some(&element) = part.get(place(k, i)) {
                test(k, i, element);
            }
        }
    }

    // A byte counts each load's elements, so one scan serves for all.
    let mut counts = 0u64;
    unroll!(LOADS, |k| counts |=
        u64::from((passes >> (N * k) & !(!0 << N)).count_ones()) << (8 * k));
    let so_far = t.warp_scan(counts, u64::wrapping_add);
    let (in_lanes_below, in_warp) =
        ((so_far - counts).to_le_bytes(), t.shuffle(so_far, 31).to_le_bytes());
    let total: usize = in_warp.iter().map(|&count| usize::from(count)).sum();

    // The elements that pass come first, and then the rest.
    let slot = |index: usize| (t.warp_index() * share + index) % PACKED;
    let mut in_loads_before = 0;
    let mut last_index = None;
    unroll!(LOADS, |k| {
        let mut rank = in_loads_before + usize::from(in_lanes_below[k]);
        unroll!(N, |i| {
            let is_kept = passes & (1 << (N * k + i)) != 0;
            if is_kept || (HAS_REST && place(k, i) < part.len()) {
                let index = if is_kept { rank } else { (total + place(k, i)).wrapping_sub(rank) };
                if PACKED > 1 {
                    packed.set(slot(index), chunks[k][i]);
                }
                last_index = Some(index);
            }
            rank = rank.wrapping_add(is_kept.into());
        });
        in_loads_before += usize::from(in_warp[k]);
    });

    let before = tile.count_before(t, total as u32) as usize;
    let kept = kept.slice(before, total);
    let store = |index: usize, element: T| match index < total || !HAS_REST {
        true => kept.set(index, element),
        false => rest.set(first - before + index - total, element),
    };
    if PACKED > 1 {
        for index in (t.lane()..if HAS_REST { part.len() } else { total }).step_by(32) {
            store(index, packed.get(slot(index)));
        }
    } else if let Some(index) = last_index {
        store(index, chunks[0][0]);
    }
    if tile.index == last_tile && t.local_index() == THREADS - 1 {
        kept_count.set(0, (before + total) as u32);
        if HAS_REST {
            rest_count.set(0, (x.len() - before - total) as u32);
        }
    }
}

/// `rest` comes with its count. Both are empty unless `HAS_REST`.
fn run<'h, T: Pod, const HAS_REST: bool>(
    queue: &impl Queue<'h>,
    x: impl Elements<T>,
    mut kept: ViewMut<'_, T>,
    (mut rest, mut rest_count): (ViewMut<'_, T>, ViewMut<'_, u32>),
    keep: impl Fn(T) -> bool + Copy + 'static,
) -> Result<DeviceScalar<u32>> {
    let (x, count) = x.parts();
    check_lengths(("x", x.len()), ("kept", kept.len()))?;
    check_fits_u32("x", x.len())?;
    let count = Count::new(queue, count)?;
    let mut kept_count = queue.scratch_scalar()?;
    // A small element takes a register all the same.
    with_items!(ITEMS = items_in(128, size_of::<T>().next_multiple_of(4), 32), {
        const N: usize = larger(ITEMS / 8, 1);
        const PACKED: usize = if ITEMS > 1 { THREADS * ITEMS } else { 1 };
        let tiles = x.len().div_ceil(THREADS * ITEMS).max(1);
        split::<T, _, N, { ITEMS / N }, PACKED, HAS_REST>(
            queue,
            tiles * THREADS,
            count.view(),
            x,
            &mut kept,
            write_only(&mut kept_count),
            &mut rest,
            write_only(&mut rest_count),
            keep,
            look_back::prefetch_distance(queue),
            &mut look_back::statuses(queue, tiles)?,
        )?
    });
    Ok(kept_count)
}

/// Copies the elements that pass `keep` to the start of `kept`, in order, and gives their number.
///
/// The number stays on the device, where [`first`](crate::first) can give it to the next algorithm.
/// The rest of `kept` is not changed.
///
/// # Examples
/// ```
/// # use warplend::prelude::*;
/// # use warplend_algorithms::filter;
/// # let stream = Device::auto()?.stream()?;
/// let x = stream.buffer_from(&[3u32, 8, 5, 6])?;
/// let mut even = stream.zeros(x.len())?;
/// let count = filter(&stream, &x, &mut even, closure!(|x: u32| x % 2 == 0))?;
/// assert_eq!(count.get()?, 2);
/// assert_eq!(even.to_vec()?[..2], [8, 6]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It takes one launch, which reads `x` once, after clearing a workspace of eight bytes for each
/// block.
///
/// # Errors
/// `InvalidInput` if `x` and `kept` differ in length, or have 2^32 elements or more. See also [the
/// common errors](crate#errors).
pub fn filter<'h, T: Pod, F>(
    queue: &impl Queue<'h>,
    x: impl Elements<T>,
    kept: &mut impl DeviceSliceMut<Element = T>,
    keep: F,
) -> Result<DeviceScalar<u32>>
where
    F: Fn(T) -> bool + Copy + 'static,
{
    let (mut rest, mut rest_count) = (queue.scratch(0)?, queue.scratch(0)?);
    let rest = (rest.as_view_mut(), rest_count.as_view_mut());
    run::<T, false>(queue, x, kept.as_view_mut(), rest, keep)
}

/// As [`filter`], but also copies the other elements to the start of `rest`, in order. Gives the
/// number in `kept` and the number in `rest`.
///
/// # Errors
/// `InvalidInput` if `x`, `kept` and `rest` differ in length, or have 2^32 elements or more. See
/// also [the common errors](crate#errors).
pub fn partition<'h, T: Pod, F>(
    queue: &impl Queue<'h>,
    x: impl Elements<T>,
    kept: &mut impl DeviceSliceMut<Element = T>,
    rest: &mut impl DeviceSliceMut<Element = T>,
    keep: F,
) -> Result<(DeviceScalar<u32>, DeviceScalar<u32>)>
where
    F: Fn(T) -> bool + Copy + 'static,
{
    check_lengths(("x", x.parts().0.len()), ("rest", rest.as_view().len()))?;
    let mut rest_count = queue.scratch_scalar()?;
    let rest = (rest.as_view_mut(), rest_count.as_view_mut());
    let kept_count = run::<T, true>(queue, x, kept.as_view_mut(), rest, keep)?;
    Ok((kept_count, rest_count))
}
