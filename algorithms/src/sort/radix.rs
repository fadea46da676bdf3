//! The radix sort: Adinets and Merrill's Onesweep, with digits of 8 bits.
//!
//! One launch counts the digits at all places. Then a launch for each place, from the lowest, reads
//! and writes each element once: a block orders its tile in shared memory, and writes a run for
//! each digit where the [earlier tiles'](super::look_back) runs end.

use std::sync::atomic::Ordering::Relaxed;

use warplend::hardware::prefetch;
use warplend::prelude::*;
use warplend::{Result, View, ViewMut};

use super::key::{Digits, KeyOf};
use super::look_back::{DIGITS, Statuses};
use crate::elements::length;

/// The largest element or value that the passes move.
pub(super) const MAX_BYTES: usize = 16;
/// A thread for each digit.
const THREADS: usize = DIGITS;
const WARPS: usize = THREADS / 32;
const MAX_ROWS: usize = 24;
/// A digit's bits, which the kernel gets as an argument. With constants, ptxas 13.0 moves a whole
/// digit into predicates at once, and can then run out of them and refuse the kernel.
const BITS: [u32; 8] = [1, 2, 4, 8, 16, 32, 64, 128];

/// A value is moved in pieces as wide as its alignment, and each takes a register or more.
const fn registers<T>() -> usize {
    size_of::<T>() / if align_of::<T>() < 4 { align_of::<T>() } else { 4 }
}

/// The elements that a thread holds: as many as fit 40 registers, with their values.
const fn rows<T, V>(has_values: bool) -> usize {
    let registers = registers::<T>() + if has_values { registers::<V>() } else { 0 };
    if registers == 1 { MAX_ROWS } else { 40 / registers }
}

/// Adds to `totals[place * DIGITS + digit]` the number of keys with that digit at that place.
#[kernel(block = 512)]
fn count_digits<T: Pod, F: KeyOf<T>>(
    t: Thread,
    key_of: F,
    count: &[u32],
    x: &[T],
    totals: Cells<u32>,
    table: Shared<[u32]>,
) {
    const BATCH: usize = 8;
    let x = &x[..length(count, x.len())];
    let table = table.slice(0, size_of::<F::Key>() * DIGITS);
    let own_bins = || (t.local_index()..table.len()).step_by(t.block_size());
    own_bins().for_each(|bin| table.set(bin, 0));
    t.sync_block();
    let add = |element: &T| {
        let key = key_of.key(element);
        for place in 0..size_of::<F::Key>() {
            table.fetch_add(place * DIGITS + key.digit(place as u32), 1);
        }
    };
    let batch_len = BATCH * t.block_size();
    for start in (t.block_index() * batch_len..x.len()).step_by(t.block_count() * batch_len) {
        if let Some(whole) = x[start..].get(..batch_len) {
            let mut batch = [T::zeroed(); BATCH];
            unroll!(BATCH, |k| batch[k] = whole[k * t.block_size() + t.local_index()]);
            unroll!(BATCH, |k| add(&batch[k]));
        } else {
            x[start..].iter().skip(t.local_index()).step_by(t.block_size()).for_each(add);
        }
    }
    t.sync_block();
    own_bins().for_each(|bin| _ = totals.fetch_add(bin, table.get(bin)));
}

/// This thread's element of each row, where a warp has `rows` consecutive rows of 32.
#[inline(always)]
fn load_rows<T: Pod>(t: Thread, tile: &[T], rows: usize) -> [T; MAX_ROWS] {
    let tile = &tile[..rows * THREADS];
    let first = t.warp_index() * rows * 32 + t.lane();
    let mut own = [T::zeroed(); MAX_ROWS];
    unroll!(MAX_ROWS, |row| if row < rows {
        own[row] = tile[first + 32 * row];
    });
    own
}

/// With the whole block: the sums of two numbers over the threads before this one. It takes one
/// barrier where `block_scan` takes two.
#[inline(always)]
fn sums_before(t: Thread, own: [u32; 2], warp_sums: Shared<[[u32; 2]; WARPS]>) -> [u32; 2] {
    let add = |a: [u32; 2], b: [u32; 2]| [a[0] + b[0], a[1] + b[1]];
    let mut sums = t.warp_scan(own, add);
    if t.lane() == 31 {
        warp_sums.set(t.warp_index(), sums);
    }
    t.sync_block();
    unroll!(WARPS - 1, |warp| {
        let earlier = warp_sums.get(warp);
        sums = add(sums, if warp < t.warp_index() { earlier } else { [0; 2] });
    });
    [sums[0] - own[0], sums[1] - own[1]]
}

/// Gives the lanes of each digit consecutive positions from `next[digit]` on, and advances that.
#[inline(always)]
fn take_position(t: Thread, next: Shared<[u32]>, bits: [u32; 8], digit: usize) -> usize {
    let mut peers = u32::MAX;
    unroll!(8, |bit| {
        let is_clear = digit as u32 & bits[bit] == 0;
        peers &= t.ballot(is_clear) ^ if is_clear { 0 } else { u32::MAX };
    });
    let first = next.get(digit);
    t.sync_warp();
    // All peers store the same number, which is cheaper than choosing one of them.
    next.atomic(digit).store(first + peers.count_ones(), Relaxed);
    t.sync_warp();
    (first + (peers & !(u32::MAX << t.lane())).count_ones()) as usize
}

/// Orders the elements by their digit at `place`. `statuses` ends with the number of tiles taken.
#[kernel(block = 256, min_blocks = if rows::<T, V>(HAS_VALUES) == MAX_ROWS { 4 } else { 3 })]
fn sort_by_digit<T: Pod, V: Pod, F: KeyOf<T>, const HAS_VALUES: bool>(
    t: Thread,
    key_of: F,
    place: u32,
    bits: [u32; 8],
    ahead: usize,
    count: &[u32],
    totals: &[u32],
    statuses: Cells<u32>,
    x: &[T],
    y: Cells<T>,
    x_values: &[V],
    y_values: Cells<V>,
    ticket: Shared<[u32; 1]>,
    positions: Shared<[u32; WARPS * DIGITS]>,
    warp_sums: Shared<[[u32; 2]; WARPS]>,
    shifts: Shared<[u32; DIGITS]>,
    ordered: Shared<[T]>,
    ordered_values: Shared<[V]>,
) {
    let rows = const { rows::<T, V>(HAS_VALUES) };
    let me = t.local_index();
    let tile_len = rows * THREADS;
    let x = &x[..length(count, x.len())];
    if t.block_index() * tile_len >= x.len() {
        return;
    }
    let ordered = ordered.slice(0, tile_len);
    let ordered_values = ordered_values.slice(0, if HAS_VALUES { tile_len } else { 0 });
    let digit_of = |element: &T| key_of.key(element).digit(place);

    // Prefetching for a later block keeps the memory busy while this one ranks.
    let later = (t.block_index() + ahead) * tile_len + me * rows;
    x.get(later).into_iter().for_each(prefetch);
    if HAS_VALUES {
        x_values.get(later).into_iter().for_each(prefetch);
    }
    if me == 0 {
        ticket.set(0, statuses.fetch_add(statuses.len() - 1, 1));
    }
    unroll!(WARPS, |warp| positions.set(warp * DIGITS + me, 0));
    t.sync_block();
    let tile = ticket.get(0) as usize;
    let x = &x[tile * tile_len..];
    let x_values = if HAS_VALUES { &x_values[tile * tile_len..] } else { x_values };
    let filled = x.len().min(tile_len);
    let is_whole = x.len() >= tile_len;
    // Only the last tile loops over these rows, so whole tiles need no bounds tests.
    let warp_start = t.warp_index() * rows * 32;
    let row_starts = (warp_start..filled.min(warp_start + rows * 32)).step_by(32);

    // Counting before ranking lets later tiles go on sooner.
    let next = positions.slice(t.warp_index() * DIGITS, DIGITS);
    let (mut elements, mut values) = ([T::zeroed(); MAX_ROWS], [V::zeroed(); MAX_ROWS]);
    let total = totals[me];
    if is_whole {
        elements = load_rows(t, x, rows);
        if HAS_VALUES {
            values = load_rows(t, x_values, rows);
        }
        unroll!(MAX_ROWS, |row| if row < rows {
            next.fetch_add(digit_of(&elements[row]), 1);
        });
    } else {
        for element in row_starts.clone().filter_map(|start| x.get(start + t.lane())) {
            next.fetch_add(digit_of(element), 1);
        }
    }
    t.sync_block();
    let mut before_warp = [0; WARPS];
    let mut in_tile = 0;
    unroll!(WARPS, |warp| {
        before_warp[warp] = in_tile;
        in_tile += positions.get(warp * DIGITS + me);
    });
    let statuses = Statuses { words: statuses, digit: me };
    statuses.publish_count(tile, in_tile);
    let [start_in_tile, start_in_output] = sums_before(t, [in_tile, total], warp_sums);
    unroll!(WARPS, |warp| positions.set(warp * DIGITS + me, start_in_tile + before_warp[warp]));
    shifts.set(me, start_in_output.wrapping_sub(start_in_tile));
    t.sync_block();

    let put = |position: usize, element: T, value: V| {
        ordered.set(position, element);
        if HAS_VALUES {
            ordered_values.set(position, value);
        }
    };
    if is_whole {
        unroll!(MAX_ROWS, |row| if row < rows {
            let position = take_position(t, next, bits, digit_of(&elements[row]));
            // The limit spares a bounds check between the warp's votes.
            put(position.min(tile_len - 1), elements[row], values[row]);
        });
    } else {
        for i in row_starts.map(|start| start + t.lane()) {
            // Lanes past the end are the last of the last row, so they displace nothing.
            let position = take_position(t, next, bits, x.get(i).map_or(0, digit_of));
            if let Some(&element) = x.get(i) {
                put(position, element, if HAS_VALUES { x_values[i] } else { V::zeroed() });
            }
        }
    }
    // Reading it again spares the ranking some registers.
    let tile = ticket.get(0) as usize;
    let in_earlier_tiles = statuses.look_back(t, tile);
    statuses.publish_prefix(tile, in_earlier_tiles + in_tile);
    shifts.set(me, shifts.get(me).wrapping_add(in_earlier_tiles));
    t.sync_block();

    let take = |position: usize| {
        let element = ordered.get(position);
        let target = shifts.get(digit_of(&element)).wrapping_add(position as u32);
        (target, element, if HAS_VALUES { ordered_values.get(position) } else { V::zeroed() })
    };
    let write = |(target, element, value): (u32, T, V)| {
        y.set(target as usize, element);
        if HAS_VALUES {
            y_values.set(target as usize, value);
        }
    };
    if is_whole {
        // A bounds check comes with each write, so reads between them could not overlap.
        let mut taken = [(0, T::zeroed(), V::zeroed()); MAX_ROWS];
        unroll!(MAX_ROWS, |row| if row < rows {
            taken[row] = take(row * THREADS + me);
        });
        unroll!(MAX_ROWS, |row| if row < rows {
            write(taken[row]);
        });
    } else {
        (me..filled).step_by(THREADS).map(take).for_each(write);
    }
}

/// Without `HAS_VALUES`, `values` is empty.
pub(super) fn sort<'h, T: Pod, V: Pod, F: KeyOf<T>, const HAS_VALUES: bool>(
    queue: &impl Queue<'h>,
    key_of: F,
    count: View<'_, u32>,
    mut x: ViewMut<'_, T>,
    mut values: ViewMut<'_, V>,
) -> Result<()> {
    let len = x.len();
    let places = size_of::<F::Key>();
    let tile_len = rows::<T, V>(HAS_VALUES) * THREADS;
    let tiles = len.div_ceil(tile_len);
    // Whole rows of statuses keep each place's aligned.
    let status_len = (tiles + 1) * DIGITS;
    let mut counters = queue.zeros(places * (DIGITS + status_len))?;
    let (mut totals, statuses) = counters.split_at_mut(places * DIGITS);
    let shape = Launch::resident(len.div_ceil(8).max(1));
    count_digits::<T, F>(queue, shape, key_of, count, &x, &mut totals, places * DIGITS)?;

    let (mut spare, mut spare_values) = (queue.scratch(len)?, queue.scratch(values.len())?);
    let mut from = (x.as_view_mut(), values.as_view_mut());
    let mut to = (spare.as_view_mut(), spare_values.as_view_mut());
    // The last pass must write to `x`.
    if places % 2 == 1 {
        queue.copy(&from.0, &mut to.0)?;
        queue.copy(&from.1, &mut to.1)?;
        std::mem::swap(&mut from, &mut to);
    }
    let ahead = queue.device().info().multiprocessors as usize / 3;
    for (place, mut statuses) in statuses.chunks(status_len).enumerate() {
        sort_by_digit::<T, V, F, HAS_VALUES>(
            queue,
            tiles * THREADS,
            key_of,
            place as u32,
            BITS,
            ahead,
            count,
            totals.view(place * DIGITS..),
            &mut statuses,
            &from.0,
            &mut to.0,
            &from.1,
            &mut to.1,
            tile_len,
            if HAS_VALUES { tile_len } else { 0 },
        )?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}
