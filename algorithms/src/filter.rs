//! Keeping the elements that pass a test, in one pass.
//!
//! Neighbouring lanes hold neighbouring elements. So a vote gives each its place, and the stores are
//! coalesced with no copy in shared memory, which large elements would not fit in.

use warplend::prelude::*;
use warplend::{Result, ViewMut};

use crate::elements::{Count, Elements, check_lengths, length};
use crate::items::{items_in, with_items};
use crate::look_back::{self, SLOTS, THREADS, Tile, WARPS, prefetch_tile};
use crate::output::check_fits_u32;

/// Unless `HAS_REST`, the elements that fail are dropped.
#[kernel(block = 256, min_blocks = if size_of::<T>() <= 16 { 4 } else { 1 })]
#[allow(clippy::too_many_arguments, reason = "each output has a count")]
fn split<T: Pod, F, const N: usize, const HAS_REST: bool>(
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
) where
    F: Fn(T) -> bool + Copy + 'static,
{
    let x = &x[..length(count, x.len())];
    prefetch_tile(t, x, THREADS * N, ahead);
    let tile = Tile::take(t, statuses, slots);
    let last_tile = x.len().saturating_sub(1) / (THREADS * N);
    if tile.index > last_tile {
        return;
    }
    let first = (tile.index * WARPS + t.warp_index()) * 32 * N;
    let place = |k: usize| 32 * k + t.lane();
    let part = x.get(first..).unwrap_or_default();
    let (mut elements, mut passes) = ([T::zeroed(); N], 0u32);
    if let Some(whole) = part.get(..32 * N) {
        unroll!(N, |k| elements[k] = whole[place(k)]);
        unroll!(N, |k| passes |= u32::from(keep(elements[k])) << k);
    } else {
        unroll!(N, |k| if let Some(&element) = part.get(place(k)) {
            elements[k] = element;
            passes |= u32::from(keep(element)) << k;
        });
    }
    let mut before = tile.count_before(t, t.warp_reduce(passes.count_ones(), |a, b| a + b));
    let lanes_below = !(u32::MAX << t.lane());
    unroll!(N, |k| {
        let is_kept = passes & (1 << k) != 0;
        let votes = t.ballot(is_kept);
        let rank = (before + (votes & lanes_below).count_ones()) as usize;
        if is_kept {
            kept.set(rank, elements[k]);
        } else if HAS_REST && place(k) < part.len() {
            rest.set(first + place(k) - rank, elements[k]);
        }
        before += votes.count_ones();
    });
    if tile.index == last_tile && t.local_index() == THREADS - 1 {
        kept_count.set(0, before);
        if HAS_REST {
            rest_count.set(0, x.len() as u32 - before);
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
    with_items!(N = items_in(128, size_of::<T>().next_multiple_of(4), 32), {
        let tiles = x.len().div_ceil(THREADS * N).max(1);
        split::<T, _, N, HAS_REST>(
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
/// # Errors
/// If `x` and `kept` differ in length, or have 2^32 elements or more.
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
/// If the three lengths differ, or are 2^32 or more.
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
