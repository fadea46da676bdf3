//! A closure for each element.

use warplend::prelude::*;
use warplend::{Result, ViewMut, Wide};

use crate::elements::{Count, ElementsMut, check_lengths, length};
use crate::inputs::{Columns, ColumnsOf, Index, Inputs, Join, item_at};
use crate::items::{items_in, larger, with_items};
use crate::output::replacing;

/// Unless `READS`, `f` assigns to its element without looking at it.
#[kernel(block = 256)]
fn apply<J: Join, U: Pod, F, const N: usize, const READS: bool>(
    t: Thread,
    count: &[u32],
    a: &[J::A],
    b: &[J::B],
    c: &[J::C],
    y: Disjoint<U, Wide<N>>,
    f: F,
) where
    F: Fn(J::Item, &mut U) + Copy + 'static,
{
    let len = length(count, y.len());
    for (start, mut chunk) in y.each(t) {
        if start + N <= len {
            let (a, b, c) = (a.chunk::<N>(start), b.chunk::<N>(start), c.chunk::<N>(start));
            let mut values = if READS { chunk.get() } else { [U::zeroed(); N] };
            unroll!(N, |i| f(J::item(start + i, a[i], b[i], c[i]), &mut values[i]));
            chunk.set(values);
        } else {
            for (index, value) in (start..len).zip(chunk.as_mut_slice()) {
                f(item_at::<J>(a, b, c, index), value);
            }
        }
    }
}

fn run<'h, J: Join, U: Pod, const READS: bool>(
    queue: &impl Queue<'h>,
    x: ColumnsOf<'_, J>,
    y: &mut ViewMut<'_, U>,
    f: impl Fn(J::Item, &mut U) + Copy + 'static,
) -> Result<()> {
    let count = Count::new(queue, x.count)?;
    with_items!(N = items_in(32, larger(J::WIDEST, size_of::<U>()), most_items::<J, U>()), {
        // With no elements, one thread still checks the count.
        let threads = y.len().div_ceil(N).max(1);
        replacing!(
            y if !READS && x.count.is_none(),
            apply::<J, U, _, N, READS>(queue, threads, count.view(), x.a, x.b, x.c, y, f)
        )
    })
}

/// Enough for one access of 16 bytes, and at least four.
const fn most_items<J: Join, U>() -> usize {
    larger(4, items_in(16, larger(J::WIDEST, size_of::<U>()), 16))
}

/// Sets each `y[i]` to `f` of item `i` of `x`, which is one buffer or [several](Inputs).
///
/// # Examples
/// ```
/// # use warplend::prelude::*;
/// # use warplend_algorithms::{enumerate, map};
/// # let stream = Device::auto()?.stream()?;
/// let (x, mut y) = (stream.buffer_from(&[5u8, 6, 7])?, stream.zeros(3)?);
/// map(&stream, enumerate(&x), &mut y, closure!(|(i, x)| i as f32 * f32::from(x)))?;
/// assert_eq!(y.to_vec()?, [0.0, 6.0, 14.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It takes one launch, and no workspace.
///
/// # Errors
/// `InvalidInput` if the buffers of `x` and `y` are not all equally long. See also [the common
/// errors](crate#errors).
pub fn map<'h, Item: 'static, U: Pod, X: Inputs<Item>, F>(
    queue: &impl Queue<'h>,
    x: X,
    y: &mut impl DeviceSliceMut<Element = U>,
    f: F,
) -> Result<()>
where
    F: Fn(Item) -> U + Copy + 'static,
{
    let x = x.columns()?;
    check_lengths(("x", x.a.len()), ("y", y.as_view().len()))?;
    run::<X::Join, U, false>(queue, x, &mut y.as_view_mut(), assigning(f))
}

/// Outside `map`, so that the closure's type does not depend on the kinds of queue and of buffer.
fn assigning<Item: 'static, U: Pod, F>(f: F) -> impl Fn(Item, &mut U) + Copy + 'static
where
    F: Fn(Item) -> U + Copy + 'static,
{
    closure!(|item: Item, y: &mut U| *y = f(item))
}

/// Calls `f` with the index of each element of `y`, and the element to change.
///
/// # Cost
/// It takes one launch, and no workspace.
///
/// # Errors
/// Only [the common errors](crate#errors).
pub fn for_each<'h, T: Pod, F>(
    queue: &impl Queue<'h>,
    mut y: impl ElementsMut<T>,
    f: F,
) -> Result<()>
where
    F: Fn(usize, &mut T) + Copy + 'static,
{
    let (mut y, count) = y.parts_mut();
    let none = queue.scratch::<u8>(0)?;
    let x = Columns { a: none.as_view(), b: none.as_view(), c: none.as_view(), count };
    run::<Index, T, true>(queue, x, &mut y, f)
}

/// Calls `f` with item `i` of `x`, which is one buffer or [several](Inputs), and `y[i]` to change.
///
/// # Cost
/// It takes one launch, and no workspace.
///
/// # Errors
/// `InvalidInput` if the buffers of `x` and `y` are not all equally long. See also [the common
/// errors](crate#errors).
pub fn for_each_with<'h, Item, U: Pod, X: Inputs<Item>, F>(
    queue: &impl Queue<'h>,
    x: X,
    y: &mut impl DeviceSliceMut<Element = U>,
    f: F,
) -> Result<()>
where
    F: Fn(Item, &mut U) + Copy + 'static,
{
    let x = x.columns()?;
    check_lengths(("x", x.a.len()), ("y", y.as_view().len()))?;
    run::<X::Join, U, true>(queue, x, &mut y.as_view_mut(), f)
}
