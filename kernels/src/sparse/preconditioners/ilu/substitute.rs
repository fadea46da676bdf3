//! Both triangular solves, in one launch.
//!
//! A row polls the very elements that it needs, so a level costs one trip through the cache.

use std::sync::atomic::Ordering::Relaxed;

use warplend::prelude::*;

use super::schedule::Triangles;
use super::wavefront::run_in_order;
use crate::Real;

/// An element that is yet to be computed. It is a NaN that no row stores.
pub const UNKNOWN: u64 = u64::MAX;
/// The elements that a row polls at once.
const BATCH: usize = 4;

struct Row<T> {
    index: usize,
    /// Where its sweep's elements start: zero going down, and the number of rows going up.
    sweep: usize,
    /// The entries that are not in a batch yet. Those nearest the diagonal are known last, so they
    /// are taken last.
    left: std::ops::Range<usize>,
    /// The elements that it is waiting for, or `usize::MAX`, and their factors.
    places: [usize; BATCH],
    factors: [T; BATCH],
    sum: T,
    inverse_pivot: T,
}

impl<T: Real> Row<T> {
    /// Fills the batch from place number `first` on.
    #[inline(always)]
    fn load(&mut self, a: Triangles<'_>, factors: &[T], first: usize) {
        unroll!(BATCH, |k| if k >= first {
            let entry = if self.sweep == 0 { self.left.next() } else { self.left.next_back() };
            self.places[k] = entry.map_or(usize::MAX, |entry| self.sweep + a.entries.column(entry));
            self.factors[k] = entry.map_or(T::ZERO, |entry| factors[entry]);
        });
    }
}

/// Solves `L U y = x`. `known` has the bits of both sweeps' elements as `f64`, and starts as
/// [`UNKNOWN`].
#[kernel(instances(T = [f32, f64]), max_threads = 128)]
pub fn substitute<T: Real>(
    t: Thread,
    a: Triangles<'_>,
    factors: &[T],
    order: &[u32],
    x: &[T],
    taken: Cells<u64>,
    known: Cells<u64>,
    y: Cells<T>,
) {
    let rows = x.len();
    let begin = |task: usize| {
        let index = order[task] as usize;
        let is_down = task < rows;
        // Going up, a row starts from its own element of the first sweep.
        let mut row = Row {
            index,
            sweep: if is_down { 0 } else { rows },
            left: if is_down { a.lower(index) } else { a.upper(index) },
            places: [index; BATCH],
            factors: [-T::ONE; BATCH],
            sum: if is_down { x[index] } else { T::ZERO },
            inverse_pivot: if is_down { T::ONE } else { T::ONE / factors[a.diagonal(index)] },
        };
        row.load(a, factors, usize::from(!is_down));
        row
    };
    let advance = |row: &mut Row<T>| loop {
        let mut bits = [0; BATCH];
        unroll!(BATCH, |k| if row.places[k] < known.len() {
            bits[k] = known.atomic(row.places[k]).load(Relaxed);
        });
        if bits.into_iter().max() == Some(UNKNOWN) {
            return false;
        }
        unroll!(BATCH, |k| row.sum -= row.factors[k] * T::from_f64(f64::from_bits(bits[k])));
        if row.left.is_empty() {
            let value = row.sum * row.inverse_pivot;
            let bits = value.to_f64().to_bits().min(UNKNOWN - 1);
            known.atomic(row.sweep + row.index).store(bits, Relaxed);
            if row.sweep != 0 {
                y.set(row.index, value);
            }
            return true;
        }
        row.load(a, factors, 0);
    };
    run_in_order(t, taken, order.len(), begin, advance);
}
