//! Reducing each run of equal keys, in one pass over the data.
//!
//! A look-back numbers the runs. Each warp reduces its stretch of the input, and stores what it has
//! of each run that ends there. But it leaves what it has of its last run as a *carry*, since the
//! run may go on. The carries are then reduced by run in the same way, until none is left. So the
//! grouping is fixed, and a run as long as the input is still reduced in parallel.

use warplend::Result;
use warplend::prelude::*;

use crate::elements::{Count, Elements, check_lengths, length};
use crate::items::{is_aligned, items_in, larger, with_items};
use crate::look_back::{self, SLOTS, THREADS, Tile, WARPS, prefetch_tile};
use crate::output::check_fits_u32;

/// A carry's label is the number of its run, with this bit if the run's last value is in the carry.
/// Otherwise the output holds the run's end, or will before the run's last carry is reduced.
const HAS_END: u64 = 1 << 32;

/// What a lane has of the input.
struct Lane<V, const N: usize> {
    values: [V; N],
    /// How many of the values are not padding.
    len: usize,
    /// A bit for each value that is the last of its run.
    ends: u32,
}

#[inline(always)]
fn load_lane<K: Pod, V: Pod, const N: usize>(
    keys: &[K],
    values: &[V],
    start: usize,
    differ: impl Fn(&K, &K) -> bool,
) -> Lane<V, N> {
    let mut ends = 0;
    // With one test for all the loads, they start together.
    if let Some(keys) = keys.get(start..=start + N)
        && let Some(values) = values.get(start..start + N)
        && is_aligned::<K, N>(keys)
        && is_aligned::<V, N>(values)
    {
        let (own, after) = (keys.chunk::<N>(0), keys[N]);
        let values = values.chunk(0);
        unroll!(N, |i| ends |= u32::from(differ(&own[i], own.get(i + 1).unwrap_or(&after))) << i);
        return Lane { values, len: N, ends };
    }
    let len = keys.len().saturating_sub(start).min(N);
    for i in 0..len {
        let is_end = keys.get(start + i + 1).is_none_or(|next| differ(&keys[start + i], next));
        ends |= u32::from(is_end) << i;
    }
    Lane { values: values.chunk(start), len, ends }
}

/// Combines a warp's values by run.
///
/// `emit` gets the index of each end, and the total of what the warp has of that run. It also gets
/// those of the warp's very last value, whether or not that is an end, and `true` for this carry.
#[inline(always)]
fn total_runs<V: Pod, const N: usize>(
    t: Thread,
    Lane { mut values, len, ends }: Lane<V, N>,
    op: impl Fn(V, V) -> V,
    mut emit: impl FnMut(usize, V, bool),
) {
    // Padding counts as runs of one, so `op` never sees it.
    let stops = ends | u32::MAX << len;
    unroll!(N, |i| if i > 0 && stops & (1 << (i - 1)) == 0 {
        values[i] = op(values[i - 1], values[i]);
    });
    let open_lanes = t.ballot(stops & (1 << (N - 1)) == 0);
    let continues = (open_lanes << 1) & (1 << t.lane()) != 0;
    let first_stop = stops.trailing_zeros() as usize;
    // How many lanes below have values of the run that this lane's last value is in.
    let reach = (t.ballot(continues && first_stop >= N - 1) << (31 - t.lane())).leading_ones();
    unroll!(5, |step| {
        let below = t.shuffle_up(values[N - 1], 1 << step);
        if reach >= 1 << step {
            values[N - 1] = op(below, values[N - 1]);
        }
    });
    let below = if N > 1 { t.shuffle_up(values[N - 1], 1) } else { values[0] };

    let has_carry = t.lane() == 31 && len == N;
    let mut left = ends | u32::from(has_carry) << (N - 1);
    while left != 0 {
        let index = left.trailing_zeros() as usize;
        left &= left - 1;
        // `values[index]` would move the array out of the registers.
        let mut total = values[0];
        unroll!(N, |i| total = if i == index { values[i] } else { total });
        if continues && index == first_stop && index < N - 1 {
            total = op(below, total);
        }
        emit(index, total, has_carry && index == N - 1);
    }
}

#[kernel(block = 256, min_blocks = if larger(size_of::<K>(), size_of::<V>()) <= 8 { 4 } else { 1 })]
fn reduce_runs<K: Pod + PartialEq, V: Pod, Op, const N: usize>(
    t: Thread,
    count: &[u32],
    keys: &[K],
    values: &[V],
    run_keys: Cells<K>,
    totals: Cells<V>,
    run_count: Cells<u32>,
    labels: Cells<u64>,
    carries: Cells<V>,
    op: Op,
    ahead: usize,
    statuses: Cells<u64>,
    slots: Shared<[u32; SLOTS]>,
) where
    Op: Fn(V, V) -> V + Copy + 'static,
{
    let len = length(count, keys.len());
    let (keys, values) = (&keys[..len], &values[..len]);
    prefetch_tile(t, keys, THREADS * N, ahead);
    prefetch_tile(t, values, THREADS * N, ahead);
    let tile = Tile::take(t, statuses, slots);
    let last_tile = len.saturating_sub(1) / (THREADS * N);
    if tile.index > last_tile {
        return;
    }
    let start = (tile.index * THREADS + t.local_index()) * N;
    let lane = load_lane::<K, V, N>(keys, values, start, K::ne);
    let ends = lane.ends;
    let ends_so_far = t.warp_scan(ends.count_ones(), |a, b| a + b);
    let runs_so_far = tile.count_before(t, ends_so_far) + ends_so_far;

    total_runs(t, lane, op, |i, total, is_carry| {
        let run = (runs_so_far - (ends >> i).count_ones()) as usize;
        let is_end = ends & (1 << i) != 0;
        if is_carry {
            let stretch = tile.index * WARPS + t.warp_index();
            labels.set(stretch, run as u64 | if is_end { HAS_END } else { 0 });
            carries.set(stretch, total);
        } else {
            totals.set(run, total);
        }
        if is_end && let Some(&key) = keys.get(start + i + 1) {
            run_keys.set(run + 1, key);
        }
    });
    if start == 0 && len > 0 {
        run_keys.set(0, keys[0]);
    }
    if tile.index == last_tile && t.local_index() == THREADS - 1 {
        run_count.set(0, runs_so_far);
    }
}

/// There is a carry for each `span` of the input's elements.
#[kernel(block = 128)]
fn reduce_carries<V: Pod, Op, const N: usize>(
    t: Thread,
    count: &[u32],
    span: usize,
    labels: &[u64],
    carries: &[V],
    totals: Cells<V>,
    next_labels: Cells<u64>,
    next_carries: Cells<V>,
    op: Op,
) where
    Op: Fn(V, V) -> V + Copy + 'static,
{
    let len = length(count, totals.len()) / span;
    let labels = &labels[..len];
    let start = t.global_index() * N;
    let run = |label: u64| label as u32 as usize;
    let lane = load_lane::<u64, V, N>(labels, &carries[..len], start, |&a, &b| run(a) != run(b));
    total_runs(t, lane, op, |i, total, is_carry| {
        let label = labels[start + i];
        if is_carry {
            next_labels.set(t.global_index() / 32, label);
            next_carries.set(t.global_index() / 32, total);
        } else {
            let has_end = label & HAS_END != 0;
            totals.set(run(label), if has_end { total } else { op(total, totals.get(run(label))) });
        }
    });
}

/// For each run of equal neighbours in `keys`, stores its first key in `run_keys`, and its `values`
/// combined by `op` in `totals`. Gives the number of runs.
///
/// `op` must be associative, but need not commute. To reduce all equal keys, sort by key first.
///
/// # Examples
/// ```
/// # use warplend::prelude::*;
/// # use warplend_algorithms::reduce_by_key;
/// # let stream = Device::auto()?.stream()?;
/// let keys = stream.buffer_from(&[7u32, 7, 2, 7])?;
/// let values = stream.buffer_from(&[1.0, 2.0, 4.0, 8.0])?;
/// let (mut run_keys, mut totals) = (stream.zeros(4)?, stream.zeros(4)?);
/// let add = closure!(|a: f64, b: f64| a + b);
/// let runs = reduce_by_key(&stream, &keys, &values, &mut run_keys, &mut totals, add)?;
/// assert_eq!(runs.get()?, 3);
/// assert_eq!(run_keys.to_vec()?[..3], [7, 2, 7]);
/// assert_eq!(totals.to_vec()?[..3], [3.0, 4.0, 8.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// One launch reads the keys and the values. A few far smaller ones then join the runs that span
/// several warps, in a workspace of one value and eight bytes for each warp.
///
/// # Errors
/// `InvalidInput` if the four buffers differ in length, or have 2^32 elements or more. See also
/// [the common errors](crate#errors).
pub fn reduce_by_key<'h, K: Pod + PartialEq, V: Pod, Op>(
    queue: &impl Queue<'h>,
    keys: impl Elements<K>,
    values: &impl DeviceSlice<Element = V>,
    run_keys: &mut impl DeviceSliceMut<Element = K>,
    totals: &mut impl DeviceSliceMut<Element = V>,
    op: Op,
) -> Result<DeviceScalar<u32>>
where
    Op: Fn(V, V) -> V + Copy + 'static,
{
    let (keys, count) = keys.parts();
    check_lengths(("keys", keys.len()), ("values", values.as_view().len()))?;
    check_lengths(("keys", keys.len()), ("run_keys", run_keys.as_view().len()))?;
    check_lengths(("keys", keys.len()), ("totals", totals.as_view().len()))?;
    check_fits_u32("keys", keys.len())?;
    let count = Count::new(queue, count)?;
    let mut run_count = queue.scratch_scalar()?;
    let carries_of = |span: usize| -> Result<(DeviceBuffer<u64>, DeviceBuffer<V>)> {
        Ok((queue.scratch(keys.len() / span)?, queue.scratch(keys.len() / span)?))
    };

    let mut span = 32 * items::<K, V>();
    let (mut labels, mut carries) = carries_of(span)?;
    with_items!(N = items::<K, V>(), {
        let tiles = keys.len().div_ceil(THREADS * N).max(1);
        reduce_runs::<K, V, Op, N>(
            queue,
            tiles * THREADS,
            count.view(),
            keys,
            values,
            run_keys,
            totals,
            write_only(&mut run_count),
            write_only(&mut labels),
            write_only(&mut carries),
            op,
            look_back::prefetch_distance(queue),
            &mut look_back::statuses(queue, tiles)?,
        )?
    });
    while !labels.is_empty() {
        with_items!(N = items::<u64, V>(), {
            let (mut next_labels, mut next_carries) = carries_of(span * 32 * N)?;
            reduce_carries::<V, Op, N>(
                queue,
                labels.len().div_ceil(N),
                count.view(),
                span,
                &labels,
                &carries,
                totals,
                write_only(&mut next_labels),
                write_only(&mut next_carries),
                op,
            )?;
            (labels, carries) = (next_labels, next_carries);
            span *= 32 * N;
        });
    }
    Ok(run_count)
}

/// The keys, and values, that a thread holds.
const fn items<K, V>() -> usize {
    items_in(64, larger(size_of::<K>(), size_of::<V>()), 16)
}
