//! Reductions in one launch.
//!
//! The operator need not commute, so each warp takes one stretch of the input, in order.

use warplend::prelude::*;
use warplend::{GridReduction, Result};

use crate::elements::{Count, Elements, length};
use crate::inputs::{Inputs, Join, item_at};
use crate::items::{chunk_start, items_in, larger, load_chunks, with_items};

const THREADS: usize = 256;
const WARPS: usize = THREADS / 32;
/// The chunks that a thread has in flight.
const LOADS: usize = 4;
/// Each block ends with a fence and an atomic. With fewer, an operator that needs many registers
/// would leave much of the GPU idle during the last blocks.
const MOST_BLOCKS: usize = 2048;

/// This lane's chunks of a column from `start` on. One that is not used is not read.
#[inline(always)]
fn load_column<T: Pod, const N: usize>(
    t: Thread,
    x: &[T],
    start: usize,
    is_used: bool,
) -> Option<[[T; N]; LOADS]> {
    if is_used { load_chunks(t, &x[start..]) } else { Some([[T::zeroed(); N]; LOADS]) }
}

#[kernel(block = 256)]
fn reduce_items<J: Join, U: Pod, F, Op, const N: usize>(
    t: Thread,
    count: &[u32],
    a: &[J::A],
    b: &[J::B],
    c: &[J::C],
    identity: U,
    f: F,
    op: Op,
    result: GridReduction<U>,
) where
    F: Fn(J::Item) -> U + Copy + 'static,
    Op: Fn(U, U) -> U + Copy + 'static,
{
    let len = length(count, a.len());
    let step = 32 * N * LOADS;
    let stretch = len.div_ceil(step).div_ceil(t.block_count() * WARPS) * step;
    let mut start = (t.block_index() * WARPS + t.warp_index()) * stretch;
    let end = len.min(start + stretch);
    // The last lane keeps the warp's total.
    let mut total = identity;
    let mut add_lanes = |own: U| {
        let so_far = t.warp_scan(own, op);
        if t.lane() == 31 {
            total = op(total, so_far);
        }
    };
    // Several large elements at once would not fit in the registers.
    if const { larger(J::WIDEST, size_of::<U>()) <= 32 } {
        while start < end
            && let Some(a) = load_column::<_, N>(t, &a[..end], start, true)
            && let Some(b) = load_column::<_, N>(t, b, start, J::COLUMNS > 1)
            && let Some(c) = load_column::<_, N>(t, c, start, J::COLUMNS > 2)
        {
            let mut owns = [identity; LOADS];
            unroll!(LOADS, |k| unroll!(N, |i| {
                let index = start + chunk_start::<N>(t, k) + i;
                let value = f(J::item(index, a[k][i], b[k][i], c[k][i]));
                owns[k] = if i == 0 { value } else { op(owns[k], value) };
            }));
            unroll!(LOADS, |k| add_lanes(owns[k]));
            start += step;
        }
    }
    // The grouping is the same as above, so the alignment does not change the result.
    while start < end {
        let first = start + chunk_start::<N>(t, 0);
        let values = (first..end.min(first + N)).map(|index| f(item_at::<J>(a, b, c, index)));
        add_lanes(values.reduce(op).unwrap_or(identity));
        start += 32 * N;
    }
    result.reduce(total, op);
}

/// Combines `f` of each item of `x`, which is one buffer or [several](Inputs), as [`reduce`] does.
///
/// # Cost
/// That of [`reduce`]. The results of `f` are never stored, so it is cheaper than a
/// [`map`](crate::map) and then a `reduce`.
///
/// # Errors
/// `InvalidInput` if the buffers of `x` differ in length. See also [the common
/// errors](crate#errors).
pub fn map_reduce<'h, Item, U: Pod, X: Inputs<Item>, F, Op>(
    queue: &impl Queue<'h>,
    x: X,
    f: F,
    identity: U,
    op: Op,
) -> Result<DeviceScalar<U>>
where
    F: Fn(Item) -> U + Copy + 'static,
    Op: Fn(U, U) -> U + Copy + 'static,
{
    let x = x.columns()?;
    let count = Count::new(queue, x.count)?;
    let mut result = queue.scratch_scalar()?;
    with_items!(N = items_in(16, <X::Join as Join>::WIDEST, 16), {
        let blocks = x.a.len().div_ceil(THREADS * N * LOADS).clamp(1, MOST_BLOCKS);
        reduce_items::<X::Join, U, F, Op, N>(
            queue,
            blocks * THREADS,
            count.view(),
            x.a,
            x.b,
            x.c,
            identity,
            f,
            op,
            write_only(&mut result),
        )?
    });
    Ok(result)
}

/// Combines the elements in their order. With none, it gives `identity`.
///
/// `op` must be associative, but need not commute. `identity` must change nothing on either side of
/// it, as 0 does for a sum, since it is used any number of times.
///
/// # Examples
/// ```
/// # use warplend::prelude::*;
/// # use warplend_algorithms::reduce;
/// # let stream = Device::auto()?.stream()?;
/// let x = stream.buffer_from(&[3u32, 9, 4])?;
/// let largest = reduce(&stream, &x, 0, closure!(|a, b| u32::max(a, b)))?;
/// assert_eq!(largest.get()?, 9);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It takes one launch, which reads `x` once, and a workspace of one result for each block. The
/// result stays on the device until you `get` it.
///
/// # Errors
/// Only [the common errors](crate#errors).
pub fn reduce<'h, T: Pod, Op>(
    queue: &impl Queue<'h>,
    x: impl Elements<T>,
    identity: T,
    op: Op,
) -> Result<DeviceScalar<T>>
where
    Op: Fn(T, T) -> T + Copy + 'static,
{
    map_reduce(queue, x, unchanged(), identity, op)
}

/// A closure's type depends on all generic parameters around it. Inside `reduce`, each kind of
/// queue and of input would get a kernel of its own.
fn unchanged<T: Pod>() -> impl Fn(T) -> T + Copy + 'static {
    closure!(|element: T| element)
}
