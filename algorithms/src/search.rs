//! Binary search, for many keys at once.

use warplend::Result;
use warplend::prelude::*;

use crate::elements::{Count, Elements, check_lengths, length};
use crate::output::{check_fits_u32, replacing};

#[kernel(block = 256)]
fn search<T: Pod, K: Pod, F>(
    t: Thread,
    sorted_count: &[u32],
    sorted: &[T],
    key_count: &[u32],
    keys: &[K],
    positions: Disjoint<u32>,
    is_before: F,
) where
    F: Fn(T, K) -> bool + Copy + 'static,
{
    let sorted = &sorted[..length(sorted_count, sorted.len())];
    let keys = &keys[..length(key_count, keys.len())];
    for (i, position) in positions.each(t) {
        if let Some(&key) = keys.get(i) {
            *position = sorted.partition_point(|&element| is_before(element, key)) as u32;
        }
    }
}

/// For each key, counts the elements at the start of `sorted` for which `is_before(element, key)`.
///
/// Those must all come before the others. If they do not, the position is some number from 0 to the
/// length.
///
/// # Cost
/// It takes one launch, with a binary search for each key, and no workspace.
///
/// # Errors
/// `InvalidInput` if `keys` and `positions` differ in length, or `sorted` has 2^32 elements or
/// more. See also [the common errors](crate#errors).
pub fn partition_point<'h, T: Pod, K: Pod, F>(
    queue: &impl Queue<'h>,
    sorted: impl Elements<T>,
    keys: impl Elements<K>,
    positions: &mut impl DeviceSliceMut<Element = u32>,
    is_before: F,
) -> Result<()>
where
    F: Fn(T, K) -> bool + Copy + 'static,
{
    let (sorted, sorted_count) = sorted.parts();
    let (keys, given) = keys.parts();
    check_lengths(("keys", keys.len()), ("positions", positions.as_view().len()))?;
    check_fits_u32("sorted", sorted.len())?;
    let (sorted_count, key_count) = (Count::new(queue, sorted_count)?, Count::new(queue, given)?);
    replacing!(
        positions if given.is_none(),
        search::<T, K, F>(
            queue,
            keys.len().max(1),
            sorted_count.view(),
            sorted,
            key_count.view(),
            keys,
            positions,
            is_before,
        )
    )
}

/// For each key, counts the elements of `sorted` that are less than it. See [`partition_point`].
///
/// It compares with `<`, so a NaN in `sorted` can give wrong positions.
///
/// # Errors
/// `InvalidInput` if `keys` and `positions` differ in length, or `sorted` has 2^32 elements or
/// more. See also [the common errors](crate#errors).
pub fn lower_bound<'h, T: Pod + PartialOrd>(
    queue: &impl Queue<'h>,
    sorted: impl Elements<T>,
    keys: impl Elements<T>,
    positions: &mut impl DeviceSliceMut<Element = u32>,
) -> Result<()> {
    partition_point(queue, sorted, keys, positions, is_less())
}

/// For each key, counts the elements of `sorted` that are at most it. See [`partition_point`].
///
/// It compares with `<=`, so a NaN in `sorted` can give wrong positions.
///
/// # Errors
/// `InvalidInput` if `keys` and `positions` differ in length, or `sorted` has 2^32 elements or
/// more. See also [the common errors](crate#errors).
pub fn upper_bound<'h, T: Pod + PartialOrd>(
    queue: &impl Queue<'h>,
    sorted: impl Elements<T>,
    keys: impl Elements<T>,
    positions: &mut impl DeviceSliceMut<Element = u32>,
) -> Result<()> {
    partition_point(queue, sorted, keys, positions, is_at_most())
}

// These are functions of their own, so that the closures' types do not depend on the kinds of queue
// and of buffer.

fn is_less<T: Pod + PartialOrd>() -> impl Fn(T, T) -> bool + Copy + 'static {
    closure!(|element: T, key: T| element < key)
}

fn is_at_most<T: Pod + PartialOrd>() -> impl Fn(T, T) -> bool + Copy + 'static {
    closure!(|element: T, key: T| element <= key)
}
