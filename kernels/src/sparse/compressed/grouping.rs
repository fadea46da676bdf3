//! Sorting items into numbered groups, such as entries into rows.
//!
//! Atomics deal the items out in any order, and then each group is sorted. So the result is the
//! same on every run.

use warplend::prelude::*;
use warplend::{GridReduction, Result, View};

use crate::dense::exclusive_scan;
use crate::invalid;
use crate::sparse::csr::MAX_ENTRIES;
use crate::sparse::sweep::{at, groups, shape};

/// The first pass of a sort compares all pairs among 2^6 items. Each later one merges 2^3 runs.
const FIRST_BITS: u32 = 6;
const MERGE_BITS: u32 = 3;

/// Where groups start, when they are laid end to end.
pub struct Extents {
    /// The start of each group, and then the total.
    pub offsets: DeviceBuffer<u32>,
    pub total: usize,
    pub largest: usize,
}

/// Group `i` has the items `items[offsets[i]..offsets[i + 1]]`.
#[derive(Debug)]
pub struct Groups {
    pub offsets: DeviceBuffer<u32>,
    pub items: DeviceBuffer<u32>,
}

/// The group that holds `place`.
#[inline(always)]
pub fn group_of(offsets: &[u32], place: usize) -> usize {
    offsets.partition_point(|&start| start as usize <= place) - 1
}

#[kernel(max_threads = 256)]
fn total_and_largest(t: Thread, counts: &[u32], result: GridReduction<[u64; 2]>) {
    let combine = |a: [u64; 2], b: [u64; 2]| [a[0] + b[0], a[1].max(b[1])];
    let own = groups(t, counts.len()).flatten().map(|i| [u64::from(at(counts, i, 0)); 2]);
    result.reduce(own.fold([0; 2], combine), combine);
}

/// Lays the groups end to end, and waits for their total. `counts` has each group's size, and then
/// a zero.
pub fn count_up(stream: &Stream, counts: &DeviceBuffer<u32>) -> Result<Extents> {
    let mut offsets = stream.scratch(counts.len())?;
    let mut summary = stream.scratch_scalar()?;
    exclusive_scan(stream, counts, &mut offsets)?;
    let shape = shape(stream.device(), counts.len(), 8);
    total_and_largest(stream, shape, counts, write_only(&mut summary))?;
    let [total, largest] = stream.get(&summary)?.map(|count| count as usize);
    if total > MAX_ENTRIES {
        return Err(invalid(format!(
            "making this matrix takes {total} entries, and the limit is {MAX_ENTRIES}: \
             split the problem into smaller ones"
        )));
    }
    Ok(Extents { offsets, total, largest })
}

#[kernel]
fn take_ranks(t: Thread, homes: &[u32], counts: Cells<u32>, ranks: Disjoint<u32>) {
    for (item, rank) in ranks.each(t) {
        let home = homes[item] as usize;
        *rank = if home + 1 < counts.len() { counts.fetch_add(home, 1) } else { 0 };
    }
}

#[kernel]
fn deal(t: Thread, homes: &[u32], ranks: &[u32], offsets: &[u32], items: Cells<u32>) {
    let item = t.global_index();
    if let Some(&home) = homes.get(item).filter(|&&home| home as usize + 1 < offsets.len()) {
        items.set((offsets[home as usize] + ranks[item]) as usize, item as u32);
    }
}

/// Puts each item `i` into group `homes[i]`, or into none if that is `count` or more.
///
/// A group is ordered by `keys[i]`, if there are keys, and then by `i`.
pub fn group_by(
    stream: &Stream,
    homes: View<'_, u32>,
    keys: View<'_, u32>,
    count: usize,
) -> Result<Groups> {
    let mut counts = stream.zeros(count + 1)?;
    let mut ranks = stream.scratch(homes.len())?;
    take_ranks(stream, homes.len(), homes, &mut counts, write_only(&mut ranks))?;
    let extents = count_up(stream, &counts)?;
    let mut items = stream.scratch(extents.total)?;
    deal(stream, homes.len(), homes, &ranks, &extents.offsets, write_only(&mut items))?;
    drop(ranks);
    sort_groups(stream, extents, keys, items)
}

/// Merges sorted runs of `2^from_bits` items into runs of `2^to_bits`. Each thread finds one item's
/// place, by counting the smaller ones.
#[kernel]
fn merge_runs(
    t: Thread,
    offsets: &[u32],
    [from_bits, to_bits]: [u32; 2],
    keys: &[u32],
    from: &[u32],
    to: Cells<u32>,
) {
    let place = t.global_index();
    let Some(&item) = from.get(place) else { return };
    let group = group_of(offsets, place);
    let (start, end) = (offsets[group] as usize, offsets[group + 1] as usize);
    let first = start + ((place - start) >> to_bits << to_bits);
    let merged = &from[first..end.min(first + (1 << to_bits))];

    let order = |item: u32| u64::from(at(keys, item as usize, 0)) << 32 | u64::from(item);
    let own = order(item);
    let is_smaller = |other: &u32| order(*other) < own;
    let smaller = match from_bits {
        0 => merged.iter().filter(|other| is_smaller(other)).count(),
        _ => merged.chunks(1 << from_bits).map(|run| run.partition_point(is_smaller)).sum(),
    };
    to.set(first + smaller, item);
}

/// Orders each group by `keys[item]`, if there are keys, and then by the items, which all differ.
pub fn sort_groups(
    stream: &Stream,
    extents: Extents,
    keys: View<'_, u32>,
    mut items: DeviceBuffer<u32>,
) -> Result<Groups> {
    let Extents { offsets, total, largest } = extents;
    let mut spare = stream.scratch(total)?;
    let mut bits = [0, FIRST_BITS];
    while 1 << bits[0] < largest {
        merge_runs(stream, total, &offsets, bits, keys, &items, write_only(&mut spare))?;
        std::mem::swap(&mut items, &mut spare);
        bits = [bits[1], bits[1] + MERGE_BITS];
    }
    Ok(Groups { offsets, items })
}
