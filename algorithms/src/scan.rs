//! Scans, by reducing first: a look-back would group the elements differently on each run.
//!
//! Each warp takes one stretch of the input. A first launch gives each stretch's total, those are
//! scanned in the same way, and a last launch scans each stretch from the total before it.

use warplend::prelude::*;
use warplend::{Result, View, ViewMut};

use crate::elements::{Count, Elements, check_lengths, length};
use crate::items::{items_in, with_items};
use crate::output::replacing;

/// The turns of `32 * N` elements in a stretch.
const TURNS: usize = 4;

#[derive(Clone, Copy, PartialEq, Value)]
enum Output {
    /// One element for each whole stretch.
    Totals,
    Inclusive,
    Exclusive,
}

/// Which of the launches of a scan this is.
#[derive(Clone, Copy, Value)]
struct Pass {
    output: Output,
    /// The length of the scan's input.
    input_len: usize,
    /// How many of the input's elements one of this pass stands for.
    span: usize,
}

/// Combines the values of the first `lanes` lanes, up to and including this one.
#[inline(always)]
fn scan_lanes<T: Pod>(t: Thread, mut value: T, lanes: usize, op: impl Fn(T, T) -> T) -> T {
    if lanes == 32 {
        return t.warp_scan(value, op);
    }
    for distance in [1, 2, 4, 8, 16] {
        let below = t.shuffle_up(value, distance);
        if (distance..lanes).contains(&t.lane()) {
            value = op(below, value);
        }
    }
    value
}

/// `totals` has the inclusive scan of the stretches' totals. Only an exclusive scan uses `initial`.
#[kernel(block = 128)]
fn scan_stretches<T: Pod, Op, const N: usize>(
    t: Thread,
    pass: Pass,
    count: &[u32],
    x: &[T],
    totals: &[T],
    y: Cells<T>,
    initial: T,
    op: Op,
) where
    Op: Fn(T, T) -> T + Copy + 'static,
{
    let x = &x[..length(count, pass.input_len) / pass.span];
    let stretch = t.global_index() / 32;
    let first = stretch * 32 * N * TURNS;
    let end = x.len().min(first + 32 * N * TURNS);
    if first >= end || (pass.output == Output::Totals && end - first < 32 * N * TURNS) {
        return;
    }
    let after = |before: Option<T>, value: T| before.map_or(value, |before| op(before, value));
    let mut carry = (pass.output == Output::Exclusive).then_some(initial);
    if pass.output != Output::Totals && stretch > 0 {
        carry = Some(after(carry, totals[stretch - 1]));
    }
    for turn in (first..end).step_by(32 * N) {
        let start = turn + N * t.lane();
        let own = end.saturating_sub(start).min(N);
        let mut values: [T; N] = x.chunk(start);
        let mut total = values[0];
        unroll!(N, |i| if i > 0 && i < own {
            total = op(total, values[i]);
        });
        let lanes = (end - turn).div_ceil(N).min(32);
        let mut so_far = scan_lanes(t, total, lanes, op);
        if own > 0 {
            so_far = after(carry, so_far);
        }
        let below = t.shuffle_up(so_far, 1);
        let mut before = if t.lane() == 0 { carry } else { Some(below) };
        carry = Some(t.shuffle(so_far, 31));
        if pass.output != Output::Totals {
            unroll!(N, |i| if i < own {
                let next = after(before, values[i]);
                values[i] = before.filter(|_| pass.output == Output::Exclusive).unwrap_or(next);
                before = Some(next);
            });
            if own == N {
                y.set_chunk(start, values);
            } else {
                unroll!(N, |i| if i < own {
                    y.set(start + i, values[i]);
                });
            }
        }
    }
    if let Some(total) = carry.filter(|_| pass.output == Output::Totals && t.lane() == 0) {
        y.set(stretch, total);
    }
}

/// What all passes of one scan share.
struct Scan<'a, T, Op> {
    count: View<'a, u32>,
    initial: T,
    op: Op,
}

impl<T: Pod, Op: Fn(T, T) -> T + Copy + 'static> Scan<'_, T, Op> {
    const ITEMS: usize = items_in(32, size_of::<T>(), 16);
    const STRETCH: usize = 32 * Self::ITEMS * TURNS;

    fn run<'h>(
        &self,
        queue: &impl Queue<'h>,
        pass: Pass,
        x: View<'_, T>,
        y: &mut ViewMut<'_, T>,
    ) -> Result<()> {
        let stretches = if x.len() > Self::STRETCH { x.len() / Self::STRETCH } else { 0 };
        let mut scanned = queue.scratch(stretches)?;
        if stretches > 0 {
            let mut totals = queue.scratch(stretches)?;
            let reduction = Pass { output: Output::Totals, ..pass };
            self.launch(queue, reduction, x, scanned.as_view(), &mut totals.as_view_mut())?;
            let above = Pass { output: Output::Inclusive, span: pass.span * Self::STRETCH, ..pass };
            self.run(queue, above, totals.as_view(), &mut scanned.as_view_mut())?;
        }
        self.launch(queue, pass, x, scanned.as_view(), y)
    }

    fn launch<'h>(
        &self,
        queue: &impl Queue<'h>,
        pass: Pass,
        x: View<'_, T>,
        totals: View<'_, T>,
        y: &mut ViewMut<'_, T>,
    ) -> Result<()> {
        let Self { count, initial, op } = *self;
        let threads = 32 * x.len().div_ceil(Self::STRETCH).max(1);
        let is_temporary = pass.output == Output::Totals || pass.span > 1;
        with_items!(
            N = Self::ITEMS,
            replacing!(
                y if is_temporary || count.is_empty(),
                scan_stretches::<T, Op, N>(queue, threads, pass, count, x, totals, y, initial, op)
            )
        )
    }
}

fn scan<'h, T: Pod>(
    queue: &impl Queue<'h>,
    x: impl Elements<T>,
    mut y: ViewMut<'_, T>,
    initial: Option<T>,
    op: impl Fn(T, T) -> T + Copy + 'static,
) -> Result<()> {
    let (x, count) = x.parts();
    check_lengths(("x", x.len()), ("y", y.len()))?;
    let count = Count::new(queue, count)?;
    let output = if initial.is_some() { Output::Exclusive } else { Output::Inclusive };
    let scan = Scan { count: count.view(), initial: initial.unwrap_or(T::zeroed()), op };
    scan.run(queue, Pass { output, input_len: x.len(), span: 1 }, x, &mut y)
}

/// Sets each `y[i]` to `x[..=i]` combined by `op`, which must be associative but need not commute.
///
/// # Examples
/// ```
/// # use warplend::prelude::*;
/// # use warplend_algorithms::inclusive_scan;
/// # let stream = Device::auto()?.stream()?;
/// let (x, mut highest) = (stream.buffer_from(&[2, 1, 5, 3])?, stream.zeros(4)?);
/// inclusive_scan(&stream, &x, &mut highest, closure!(|a, b| i32::max(a, b)))?;
/// assert_eq!(highest.to_vec()?, [2, 2, 5, 5]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A short input takes one launch. A longer one is read twice, which keeps the grouping the same on
/// every run, and takes two more launches for each level of partial totals. Each level is at least
/// 128 times shorter than the one before, and the workspace holds two copies of it.
///
/// # Errors
/// `InvalidInput` if `x` and `y` differ in length. See also [the common errors](crate#errors).
pub fn inclusive_scan<'h, T: Pod, Op>(
    queue: &impl Queue<'h>,
    x: impl Elements<T>,
    y: &mut impl DeviceSliceMut<Element = T>,
    op: Op,
) -> Result<()>
where
    Op: Fn(T, T) -> T + Copy + 'static,
{
    scan(queue, x, y.as_view_mut(), None, op)
}

/// Sets each `y[i]` to `initial` and `x[..i]` combined by `op`, which must be associative but need
/// not commute. `initial` is used once, so it can be any value.
///
/// # Cost
/// That of [`inclusive_scan`].
///
/// # Errors
/// `InvalidInput` if `x` and `y` differ in length. See also [the common errors](crate#errors).
pub fn exclusive_scan<'h, T: Pod, Op>(
    queue: &impl Queue<'h>,
    x: impl Elements<T>,
    y: &mut impl DeviceSliceMut<Element = T>,
    initial: T,
    op: Op,
) -> Result<()>
where
    Op: Fn(T, T) -> T + Copy + 'static,
{
    scan(queue, x, y.as_view_mut(), Some(initial), op)
}
