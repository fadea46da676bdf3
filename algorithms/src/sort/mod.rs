//! Stable sorts: which kernels each one runs.

mod key;
mod look_back;
mod merge;
mod permutation;
mod radix;

use std::cmp::Ordering;

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Result, View, ViewMut};

use crate::elements::{Count, ElementsMut, check_lengths, length};
pub use key::RadixKey;
use key::{ByClosure, Itself, KeyOf};
use look_back::MAX_LEN;

/// Sorts integers or floats into ascending order, by radix. Like all the sorts, it is stable.
///
/// To sort other elements, use [`sort_by_key`] if a number gives their order, and else [`sort_by`].
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// warplend::instances!();
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = stream.buffer_from(&[2.5f32, -1.0, f32::INFINITY, 0.0])?;
/// warplend_algorithms::sort(&stream, &mut x)?;
/// assert_eq!(x.to_vec()?, [-1.0, 0.0, 2.5, f32::INFINITY]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// One launch counts the digits, and then one for each byte of the key moves all the elements. So
/// use the narrowest type that holds the keys. The workspace is a spare copy of the elements, and a
/// kilobyte of counters for each block of each pass.
///
/// # Errors
/// `InvalidInput` if there are more than 2^32 - 65,537 elements. `OutOfMemory` if the spare copy
/// does not fit. See also [the common errors](crate#errors).
pub fn sort<'h, K: RadixKey>(queue: &impl Queue<'h>, mut keys: impl ElementsMut<K>) -> Result<()> {
    let (keys, count) = prepare(queue, &mut keys)?;
    radix_alone(queue, Itself, count.view(), keys)
}

/// As [`sort`], and moves each value with its key.
///
/// # Cost
/// That of [`sort`], with a spare copy of the values too. Values of more than 16 bytes are moved at
/// the end, after their indices have been sorted in their place.
///
/// # Errors
/// Those of [`sort`], and `InvalidInput` if `keys` and `values` differ in length.
pub fn sort_pairs<'h, K: RadixKey, V: Pod>(
    queue: &impl Queue<'h>,
    mut keys: impl ElementsMut<K>,
    values: &mut impl DeviceSliceMut<Element = V>,
) -> Result<()> {
    let (keys, count) = prepare(queue, &mut keys)?;
    let values = values.as_view_mut();
    check_lengths(("keys", keys.len()), ("values", values.len()))?;
    radix_with_values(queue, count.view(), keys, values)
}

/// Sorts any elements by an integer or float, by radix, as in
/// `sort_by_key(&stream, &mut particles, closure!(|p: &Particle| p.cell))`.
///
/// `key` may be called several times for each element. If its answers differ, elements can be lost,
/// or the kernel panics.
///
/// # Cost
/// That of [`sort`]. For elements of more than 16 bytes it first stores the keys, and then costs
/// what [`sort_pairs`] does.
///
/// # Errors
/// Those of [`sort`].
pub fn sort_by_key<'h, T: Pod, K: RadixKey, F: Fn(&T) -> K + Copy + 'static>(
    queue: &impl Queue<'h>,
    mut x: impl ElementsMut<T>,
    key: F,
) -> Result<()> {
    let (x, count) = prepare(queue, &mut x)?;
    if const { size_of::<T>() <= radix::MAX_BYTES } {
        radix_alone(queue, ByClosure(key), count.view(), x)
    } else {
        let mut keys = queue.scratch(x.len())?;
        extract_keys::<T, K, F>(queue, x.len(), key, count.view(), &x, write_only(&mut keys))?;
        radix_with_values(queue, count.view(), keys.as_view_mut(), x)
    }
}

/// Sorts any elements by a comparison, with a merge sort, as in
/// `sort_by(&stream, &mut words, closure!(|a, b| b.cmp(a)))`.
///
/// Where a number can stand for the order, [`sort_by_key`] makes fewer passes over a long input.
///
/// If `compare` is not a total order, each place gets some element of the input, so elements can
/// be lost or repeated.
///
/// # Cost
/// One launch sorts tiles of 768 or 1,792 elements, and each further one doubles the sorted runs.
/// The workspace is a spare copy of the elements. Those of more than 32 bytes are moved at the end,
/// after their indices have been sorted in their place.
///
/// # Errors
/// Those of [`sort`].
pub fn sort_by<'h, T: Pod, F: Fn(&T, &T) -> Ordering + Copy + 'static>(
    queue: &impl Queue<'h>,
    mut x: impl ElementsMut<T>,
    compare: F,
) -> Result<()> {
    let (x, count) = prepare(queue, &mut x)?;
    merge_sort(queue, compare, count.view(), x, false).map(drop)
}

/// As [`sort_by`], and moves each value with its key.
///
/// # Cost
/// That of [`sort_by`], with indices that follow the keys. The values are then moved through a
/// spare copy.
///
/// # Errors
/// Those of [`sort`], and `InvalidInput` if `keys` and `values` differ in length.
pub fn sort_pairs_by<'h, K: Pod, V: Pod, F: Fn(&K, &K) -> Ordering + Copy + 'static>(
    queue: &impl Queue<'h>,
    mut keys: impl ElementsMut<K>,
    values: &mut impl DeviceSliceMut<Element = V>,
    compare: F,
) -> Result<()> {
    let (keys, count) = prepare(queue, &mut keys)?;
    let values = values.as_view_mut();
    check_lengths(("keys", keys.len()), ("values", values.len()))?;
    let origins = merge_sort(queue, compare, count.view(), keys, true)?;
    permutation::apply(queue, count.view(), origins.as_view(), values)
}

fn prepare<'a, 'h, T: Pod>(
    queue: &impl Queue<'h>,
    x: &'a mut impl ElementsMut<T>,
) -> Result<(ViewMut<'a, T>, Count<'a>)> {
    let (x, count) = x.parts_mut();
    if x.len() > MAX_LEN {
        let message = format!(
            "there are {} elements, but a sort takes at most {MAX_LEN}; sort views of the buffer",
            x.len()
        );
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok((x, Count::new(queue, count)?))
}

#[kernel]
fn extract_keys<T: Pod, K: Pod, F: Fn(&T) -> K + Copy + 'static>(
    t: Thread,
    key_of: F,
    count: &[u32],
    x: &[T],
    keys: Disjoint<K>,
) {
    let x = &x[..length(count, x.len())];
    for (i, key) in keys.each(t) {
        *key = x.get(i).map_or(K::zeroed(), key_of);
    }
}

fn radix_alone<'h, T: Pod, F: KeyOf<T>>(
    queue: &impl Queue<'h>,
    key_of: F,
    count: View<'_, u32>,
    x: ViewMut<'_, T>,
) -> Result<()> {
    radix::sort::<T, u8, F, false>(queue, key_of, count, x, queue.scratch(0)?.as_view_mut())
}

fn radix_with_values<'h, K: RadixKey, V: Pod>(
    queue: &impl Queue<'h>,
    count: View<'_, u32>,
    keys: ViewMut<'_, K>,
    values: ViewMut<'_, V>,
) -> Result<()> {
    if const { size_of::<V>() <= radix::MAX_BYTES } {
        radix::sort::<K, V, Itself, true>(queue, Itself, count, keys, values)
    } else {
        let mut origins = permutation::identity(queue, keys.len())?;
        radix::sort::<K, u32, Itself, true>(queue, Itself, count, keys, origins.as_view_mut())?;
        permutation::apply(queue, count, origins.as_view(), values)
    }
}

/// If `needs_origins`, it gives where each element was.
fn merge_sort<'h, T: Pod, F: Fn(&T, &T) -> Ordering + Copy + 'static>(
    queue: &impl Queue<'h>,
    compare: F,
    count: View<'_, u32>,
    x: ViewMut<'_, T>,
    needs_origins: bool,
) -> Result<DeviceBuffer<u32>> {
    if const { size_of::<T>() <= merge::MAX_BYTES } {
        let mut origins = queue.scratch(if needs_origins { x.len() } else { 0 })?;
        let is_less = by_element(compare);
        merge::sort(queue, is_less, count, queue.scratch(0)?.as_view(), x, origins.as_view_mut())?;
        Ok(origins)
    } else {
        let mut origins = permutation::identity(queue, x.len())?;
        let is_less = by_index(compare);
        let mut untracked = queue.scratch(0)?;
        let indices = origins.as_view_mut();
        merge::sort(queue, is_less, count, x.as_view(), indices, untracked.as_view_mut())?;
        permutation::apply(queue, count, origins.as_view(), x)?;
        Ok(origins)
    }
}

// These are functions of their own, so that the closures' types do not depend on the kind of queue.

fn by_element<T: Pod, F: Fn(&T, &T) -> Ordering + Copy + 'static>(
    compare: F,
) -> impl Fn(&[T], &T, &T) -> bool + Copy + 'static {
    closure!(|_: &[T], a: &T, b: &T| compare(a, b).is_lt())
}

fn by_index<T: Pod, F: Fn(&T, &T) -> Ordering + Copy + 'static>(
    compare: F,
) -> impl Fn(&[T], &u32, &u32) -> bool + Copy + 'static {
    closure!(|x: &[T], a: &u32, b: &u32| compare(&x[*a as usize], &x[*b as usize]).is_lt())
}
