//! The elimination. It leaves `L` below the diagonal, without its ones, and `U` from there on.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release};

use warplend::prelude::*;

use super::schedule::Triangles;
use super::wavefront::run_in_order;
use crate::Real;

#[derive(Clone, Copy, Debug, Value)]
pub struct Form {
    /// Whether only the lower triangle is eliminated, and the upper one is made its mirror image.
    pub is_symmetric: bool,
    /// The share by which each diagonal entry is enlarged first.
    pub shift: f64,
}

/// Takes `multiplier` times the entries `from` off those of `own` that are in the same columns.
#[inline(always)]
fn subtract<T: Real>(
    a: Triangles<'_>,
    factors: Cells<T>,
    multiplier: T,
    from: Range<usize>,
    own: Range<usize>,
) {
    let update = |own: usize, from: usize| {
        factors.set(own, factors.get(own) - multiplier * factors.get(from));
    };
    // Going through the shorter run keeps a dense row from making the work quadratic.
    let is_own_shorter = own.len() < from.len();
    let (shorter, longer) = if is_own_shorter { (own, from) } else { (from, own) };
    for entry in shorter {
        if let Some(other) = a.entries.find_among(longer.clone(), a.entries.column(entry)) {
            if is_own_shorter { update(entry, other) } else { update(other, entry) }
        }
    }
}

/// Eliminates one row, once those that it needs are done. It gives whether the pivot is usable.
#[inline(always)]
fn eliminate<T: Real>(a: Triangles<'_>, form: Form, factors: Cells<T>, row: usize) -> bool {
    let diagonal = a.diagonal(row);
    let original = factors.get(diagonal) * T::from_f64(1.0 + form.shift);
    factors.set(diagonal, original);
    let end = if form.is_symmetric { diagonal + 1 } else { a.upper(row).end };
    for entry in a.lower(row) {
        let (above, value) = (a.entries.column(entry), factors.get(entry));
        if form.is_symmetric {
            factors.set(a.entries.find(above, row).expect("the pattern is symmetric"), value);
        }
        let multiplier = value / factors.get(a.diagonal(above));
        factors.set(entry, multiplier);
        subtract(a, factors, multiplier, a.upper(above), entry + 1..end);
    }
    let pivot = factors.get(diagonal);
    let keeps_sign = (pivot < T::ZERO) == (original < T::ZERO);
    let is_more_than_rounding = pivot.abs() > T::from_f64(4.0) * T::EPSILON * original.abs();
    pivot.is_finite() && is_more_than_rounding && (keeps_sign || !form.is_symmetric)
}

/// `factors` holds the matrix at first, and `done` zeros. It lowers `bad_row` to the first bad
/// pivot's.
#[kernel(instances(T = [f32, f64]), max_threads = 128)]
pub fn factorise<T: Real>(
    t: Thread,
    a: Triangles<'_>,
    form: Form,
    order: &[u32],
    taken: Cells<u64>,
    done: Cells<u32>,
    factors: Cells<T>,
    bad_row: Cells<u32>,
) {
    let begin = |task: usize| (order[task] as usize, a.lower(order[task] as usize));
    run_in_order(t, taken, done.len(), begin, |(row, needed)| {
        while needed.start < needed.end {
            if done.atomic(a.entries.column(needed.start)).load(Acquire) == 0 {
                return false;
            }
            needed.start += 1;
        }
        if !eliminate(a, form, factors, *row) {
            bad_row.fetch_min(0, *row as u32);
        }
        done.atomic(*row).store(1, Release);
        true
    });
}
