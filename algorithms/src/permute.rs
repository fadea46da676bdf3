//! Moving elements by a list of indices.

use warplend::Result;
use warplend::prelude::*;

use crate::elements::{Count, Elements, check_lengths, length};
use crate::output::{check_fits_u32, replacing};

#[kernel(block = 256)]
fn gather_elements<T: Pod>(t: Thread, count: &[u32], indices: &[u32], x: &[T], y: Disjoint<T>) {
    let len = length(count, indices.len());
    for (i, y) in y.each(t) {
        if i < len {
            *y = x[indices[i] as usize];
        }
    }
}

/// Leaves in `winners` the last position in `indices` that names each place.
#[kernel(block = 256)]
fn claim_places(t: Thread, count: &[u32], indices: &[u32], winners: Cells<u32>) {
    let i = t.global_index();
    if i < length(count, indices.len()) {
        winners.fetch_max(indices[i] as usize, i as u32);
    }
}

#[kernel(block = 256)]
fn scatter_elements<T: Pod>(
    t: Thread,
    count: &[u32],
    indices: &[u32],
    winners: &[u32],
    x: &[T],
    y: Cells<T>,
) {
    let i = t.global_index();
    if i < length(count, indices.len()) && winners[indices[i] as usize] == i as u32 {
        y.set(indices[i] as usize, x[i]);
    }
}

/// Sets each `y[i]` to `x[indices[i]]`. An index out of range is a kernel panic.
///
/// # Cost
/// It takes one launch, and no workspace.
///
/// # Errors
/// `InvalidInput` if `indices` and `y` differ in length. See also [the common
/// errors](crate#errors).
pub fn gather<'h, T: Pod>(
    queue: &impl Queue<'h>,
    indices: impl Elements<u32>,
    x: &impl DeviceSlice<Element = T>,
    y: &mut impl DeviceSliceMut<Element = T>,
) -> Result<()> {
    let (indices, given) = indices.parts();
    check_lengths(("indices", indices.len()), ("y", y.as_view().len()))?;
    let count = Count::new(queue, given)?;
    replacing!(
        y if given.is_none(),
        gather_elements::<T>(queue, indices.len().max(1), count.view(), indices, x, y)
    )
}

/// Sets each `y[indices[i]]` to `x[i]`, and leaves the rest of `y`. An index out of range is a
/// kernel panic. Where an index is repeated, the last one wins, as in a loop.
///
/// # Cost
/// It takes two launches, and a cleared workspace of four bytes for each element of `y`, to find
/// the last of each index. So where [`gather`] can do the same, that is faster.
///
/// # Errors
/// `InvalidInput` if `indices` and `x` differ in length, or have 2^32 elements or more. See also
/// [the common errors](crate#errors).
pub fn scatter<'h, T: Pod>(
    queue: &impl Queue<'h>,
    indices: impl Elements<u32>,
    x: &impl DeviceSlice<Element = T>,
    y: &mut impl DeviceSliceMut<Element = T>,
) -> Result<()> {
    let (indices, count) = indices.parts();
    check_lengths(("indices", indices.len()), ("x", x.as_view().len()))?;
    check_fits_u32("indices", indices.len())?;
    let count = Count::new(queue, count)?;
    let threads = indices.len().max(1);
    let mut winners = queue.zeros(y.as_view().len())?;
    claim_places(queue, threads, count.view(), indices, &mut winners)?;
    scatter_elements::<T>(queue, threads, count.view(), indices, &winners, x, y).map(drop)
}
