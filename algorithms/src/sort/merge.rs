//! The merge sort. Blocks sort tiles in shared memory, and then each launch doubles the sorted
//! runs.
//!
//! Green, McColl and Bader's merge path divides a merge among blocks, and again among threads.
//! Comparisons only choose between items that exist, so whatever they answer, every loop ends and
//! every place gets a real item.

use std::ops::Range;

use warplend::prelude::*;
use warplend::{Result, View, ViewMut};

use crate::elements::length;

/// The largest item that the merges move.
pub(super) const MAX_BYTES: usize = 32;
const THREADS: usize = 256;

/// The consecutive items that a thread merges. An odd number spreads a warp over the banks.
const fn share<I>() -> usize {
    if size_of::<I>() <= 8 { 7 } else { 3 }
}

/// A tile in shared memory. `origins` is empty if the sort does not track them.
#[derive(Clone, Copy)]
struct Tile<'k, I: Pod> {
    items: Shared<'k, [I]>,
    origins: Shared<'k, [u32]>,
}

impl<'k, I: Pod> Tile<'k, I> {
    #[inline(always)]
    fn pair(items: Shared<'k, [I]>, origins: Shared<'k, [u32]>) -> [Self; 2] {
        let len = share::<I>() * THREADS;
        let tracked = origins.len() / 2;
        let half = |k: usize| Self {
            items: items.slice(k * len, len),
            origins: origins.slice(k * tracked, tracked),
        };
        [half(0), half(1)]
    }

    #[inline(always)]
    fn set(self, i: usize, item: I, origin: impl FnOnce() -> u32) {
        self.items.set(i, item);
        if !self.origins.is_empty() {
            self.origins.set(i, origin());
        }
    }

    /// With the whole block: writes the first `len` items from `start` on.
    #[inline(always)]
    fn store(self, t: Thread, len: usize, start: usize, items: Cells<I>, origins: Cells<u32>) {
        for i in (t.local_index()..len).step_by(THREADS) {
            items.set(start + i, self.items.get(i));
            if !self.origins.is_empty() {
                origins.set(start + i, self.origins.get(i));
            }
        }
    }

    /// Sorts the items at `places` into the same places of `to`, by insertion.
    #[inline(always)]
    fn sort_into(self, to: Self, places: Range<usize>, is_less: impl Fn(&I, &I) -> bool) {
        for i in places.clone() {
            let item = self.items.get(i);
            let mut place = i;
            while place > places.start {
                let earlier = to.items.get(place - 1);
                if !is_less(&item, &earlier) {
                    break;
                }
                to.set(place, earlier, || to.origins.get(place - 1));
                place -= 1;
            }
            to.set(place, item, || self.origins.get(i));
        }
    }

    /// Writes the `places` of `to` that merging the runs `start..middle` and `middle..end` gives.
    #[inline(always)]
    fn merge_into(
        self,
        to: Self,
        [start, middle, end]: [usize; 3],
        places: Range<usize>,
        is_less: impl Fn(&I, &I) -> bool,
    ) {
        if places.is_empty() {
            return;
        }
        let right_for = |left: usize| middle + places.start - left;
        let Range { start: mut left, end: mut limit } = splits([start, middle, end], places.start);
        while left < limit {
            let probe = left.midpoint(limit);
            if is_less(&self.items.get(right_for(probe) - 1), &self.items.get(probe)) {
                limit = probe;
            } else {
                left = probe + 1;
            }
        }
        let mut right = right_for(left);
        let head = |i: usize| self.items.get(i.min(end - 1));
        let (mut left_item, mut right_item) = (head(left), head(right));
        for place in places {
            if left == middle || right < end && is_less(&right_item, &left_item) {
                to.set(place, right_item, || self.origins.get(right));
                right += 1;
                right_item = head(right);
            } else {
                to.set(place, left_item, || self.origins.get(left));
                left += 1;
                left_item = head(left);
            }
        }
    }
}

/// The least and the most that the left run can have advanced to when a merge reaches `place`.
#[inline(always)]
fn splits([start, middle, end]: [usize; 3], place: usize) -> Range<usize> {
    place.saturating_sub(end - middle).max(start)..place.min(middle)
}

/// The start, middle and end of the pair of runs that holds `place`.
#[inline(always)]
fn runs_around(place: usize, run_len: usize, len: usize) -> [usize; 3] {
    let start = place - place % (2 * run_len);
    [start, (start + run_len).min(len), (start + 2 * run_len).min(len)]
}

#[inline(always)]
fn own_places<I>(t: Thread, filled: usize) -> Range<usize> {
    let start = t.local_index() * share::<I>();
    start..(start + share::<I>()).min(filled)
}

/// With a whole warp: how far the left run has advanced when the merge reaches `place`. The lanes
/// probe 32 splits at once, since each probe waits for device memory.
#[inline(always)]
fn find_split<I>(
    t: Thread,
    items: &[I],
    runs @ [_, middle, _]: [usize; 3],
    place: usize,
    is_less: impl Fn(&I, &I) -> bool,
) -> usize {
    let Range { start: mut left, end: mut limit } = splits(runs, place);
    while left < limit {
        let step = (limit - left).div_ceil(32);
        let probe = left + (t.lane() + 1) * step - 1;
        let is_past = probe >= limit || is_less(&items[middle + place - probe - 1], &items[probe]);
        left = (left + t.ballot(is_past).trailing_zeros() as usize * step).min(limit);
        limit = (left + step - 1).min(limit);
    }
    left
}

/// Sorts each tile of `items`, in place if `spare` is empty, and writes where each item was to
/// `origins` unless that is empty.
#[kernel(block = 256)]
fn sort_tiles<T: Pod, I: Pod, F: Fn(&[T], &I, &I) -> bool + Copy + 'static>(
    t: Thread,
    is_less: F,
    count: &[u32],
    table: &[T],
    items: Cells<I>,
    spare: Cells<I>,
    origins: Cells<u32>,
    shared_items: Shared<[I]>,
    shared_origins: Shared<[u32]>,
) {
    let is_less = |a: &I, b: &I| is_less(table, a, b);
    let [mut from, mut to] = Tile::pair(shared_items, shared_origins);
    let start = t.block_index() * from.items.len();
    let filled = length(count, items.len()).saturating_sub(start).min(from.items.len());
    for i in (t.local_index()..filled).step_by(THREADS) {
        from.set(i, items.get(start + i), || (start + i) as u32);
    }
    t.sync_block();
    let places = own_places::<I>(t, filled);
    from.sort_into(to, places.clone(), is_less);
    t.sync_block();
    let mut run_len = share::<I>();
    while run_len < filled {
        (from, to) = (to, from);
        from.merge_into(to, runs_around(places.start, run_len, filled), places.clone(), is_less);
        t.sync_block();
        run_len *= 2;
    }
    to.store(t, filled, start, if spare.is_empty() { items } else { spare }, origins);
}

/// Merges each pair of runs of `run_len` items. A block writes one tile.
#[kernel(block = 256)]
fn merge_runs<T: Pod, I: Pod, F: Fn(&[T], &I, &I) -> bool + Copy + 'static>(
    t: Thread,
    is_less: F,
    run_len: usize,
    count: &[u32],
    table: &[T],
    x: &[I],
    y: Cells<I>,
    x_origins: &[u32],
    y_origins: Cells<u32>,
    found: Shared<[usize; 2]>,
    shared_items: Shared<[I]>,
    shared_origins: Shared<[u32]>,
) {
    let is_less = |a: &I, b: &I| is_less(table, a, b);
    let [from, to] = Tile::pair(shared_items, shared_origins);
    let start = t.block_index() * from.items.len();
    let len = length(count, x.len());
    if start >= len {
        return;
    }
    let filled = (len - start).min(from.items.len());
    let runs @ [_, middle, _] = runs_around(start, run_len, len);
    if t.warp_index() < 2 {
        let split = find_split(t, x, runs, start + t.warp_index() * filled, is_less);
        if t.lane() == 0 {
            found.set(t.warp_index(), split);
        }
    }
    t.sync_block();
    let (left, right) = (found.get(0), middle + start - found.get(0));
    // Under an order that is not total, the two splits can contradict each other.
    let from_left = found.get(1).saturating_sub(left).min(filled);
    for i in (t.local_index()..filled).step_by(THREADS) {
        let source = if i < from_left { left + i } else { right + (i - from_left) };
        from.set(i, x[source], || x_origins[source]);
    }
    t.sync_block();
    from.merge_into(to, [0, from_left, filled], own_places::<I>(t, filled), is_less);
    t.sync_block();
    to.store(t, filled, start, y, y_origins);
}

/// Sorts `items`, and writes where each was to `origins` unless that is empty. `is_less` also gets
/// `table`, for items that are indices.
pub(super) fn sort<'h, T: Pod, I: Pod, F: Fn(&[T], &I, &I) -> bool + Copy + 'static>(
    queue: &impl Queue<'h>,
    is_less: F,
    count: View<'_, u32>,
    table: View<'_, T>,
    mut items: ViewMut<'_, I>,
    mut origins: ViewMut<'_, u32>,
) -> Result<()> {
    let len = items.len();
    let tile_len = share::<I>() * THREADS;
    let tiles = len.div_ceil(tile_len).max(1);
    let threads = tiles * THREADS;
    let passes = tiles.next_power_of_two().ilog2();
    let shared_items = 2 * tile_len;
    let shared_origins = if origins.is_empty() { 0 } else { shared_items };
    let (mut spare, mut spare_origins) = (queue.scratch(len)?, queue.scratch(origins.len())?);
    let mut from = (items.as_view_mut(), origins.as_view_mut());
    let mut to = (spare.as_view_mut(), spare_origins.as_view_mut());

    // The last pass must write to `items`.
    let starts_in_spare = passes % 2 == 1;
    sort_tiles::<T, I, F>(
        queue,
        threads,
        is_less,
        count,
        table,
        &mut from.0,
        &mut to.0.view_mut(..if starts_in_spare { len } else { 0 }),
        if starts_in_spare { &mut to.1 } else { &mut from.1 },
        shared_items,
        shared_origins,
    )?;
    if starts_in_spare {
        std::mem::swap(&mut from, &mut to);
    }
    for pass in 0..passes {
        merge_runs::<T, I, F>(
            queue,
            threads,
            is_less,
            tile_len << pass,
            count,
            table,
            &from.0,
            &mut to.0,
            &from.1,
            &mut to.1,
            shared_items,
            shared_origins,
        )?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}
