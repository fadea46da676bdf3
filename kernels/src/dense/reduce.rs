//! Reductions: the sum, the smallest and the largest element, each in one launch.

use warplend::prelude::*;
use warplend::{GridReduction, Result};

use super::Element;

const THREADS: usize = 256;
const LOADS: usize = 4;
const TILE: usize = THREADS * LOADS * 4;
const MOST_BLOCKS: usize = 4096;

#[derive(Clone, Copy, Value)]
enum Operation {
    Sum,
    Min,
    Max,
}

#[inline(always)]
fn reduce_with<T: Element>(
    t: Thread,
    x: &[T],
    out: GridReduction<T>,
    identity: T,
    combine: impl Fn(T, T) -> T + Copy,
) {
    let mut total = identity;
    let mut tile = t.block_index() * TILE;
    while tile < x.len() {
        let mut chunks = [[identity; 4]; LOADS];
        let first = tile + 4 * t.local_index();
        match x[tile..]
            .first_chunk::<TILE>()
            .filter(|whole| whole.as_ptr().addr().is_multiple_of(16))
        {
            Some(whole) => {
                unroll!(LOADS, |k| chunks[k] = whole.chunk(4 * (k * THREADS + t.local_index())))
            }
            None => unroll!(LOADS, |k| chunks[k] = x.chunk_or(first + 4 * k * THREADS, identity)),
        }
        unroll!(LOADS, |k| total = combine(
            total,
            combine(combine(chunks[k][0], chunks[k][1]), combine(chunks[k][2], chunks[k][3]))
        ));
        tile += t.block_count() * TILE;
    }
    out.reduce(total, combine);
}

#[kernel(instances(T = [f32, f64, i32, u32, i64, u64]), block = 256)]
fn reduce<T: Element>(t: Thread, operation: Operation, x: &[T], out: GridReduction<T>) {
    let is_nan = |value: T| value.partial_cmp(&value).is_none();
    match operation {
        Operation::Sum => reduce_with(t, x, out, T::NOTHING, T::plus),
        Operation::Min => {
            reduce_with(t, x, out, T::MOST, |a, b| if b < a || is_nan(b) { b } else { a })
        }
        Operation::Max => {
            reduce_with(t, x, out, T::LEAST, |a, b| if b > a || is_nan(b) { b } else { a })
        }
    }
}

fn run<'h, T: Element>(
    queue: &impl Queue<'h>,
    operation: Operation,
    x: warplend::View<'_, T>,
) -> Result<DeviceScalar<T>> {
    let blocks = x.len().div_ceil(TILE).clamp(1, MOST_BLOCKS);
    let mut result = queue.scratch_scalar()?;
    reduce::<T>(queue, blocks * THREADS, operation, x, write_only(&mut result))?;
    Ok(result)
}

/// The sum of the elements, with the same bits on every run.
///
/// # Errors
/// Only [the common errors](crate#errors).
pub fn sum<'h, T: Element>(
    queue: &impl Queue<'h>,
    x: &impl DeviceSlice<Element = T>,
) -> Result<DeviceScalar<T>> {
    run(queue, Operation::Sum, x.as_view())
}

/// The smallest element, or NaN if any is. With no elements it gives infinity, or the largest
/// integer of the type.
///
/// # Errors
/// Only [the common errors](crate#errors).
pub fn min<'h, T: Element>(
    queue: &impl Queue<'h>,
    x: &impl DeviceSlice<Element = T>,
) -> Result<DeviceScalar<T>> {
    run(queue, Operation::Min, x.as_view())
}

/// The largest element, or NaN if any is. With no elements it gives minus infinity, or the smallest
/// integer of the type.
///
/// # Errors
/// Only [the common errors](crate#errors).
pub fn max<'h, T: Element>(
    queue: &impl Queue<'h>,
    x: &impl DeviceSlice<Element = T>,
) -> Result<DeviceScalar<T>> {
    run(queue, Operation::Max, x.as_view())
}
