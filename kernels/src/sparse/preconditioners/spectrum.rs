//! Estimates the largest eigenvalue of `D^-1 A`, for the diagonal `D`, by Lanczos's method.

use warplend::prelude::*;
use warplend::{GridReduction, Result};

use super::relaxation::{Inputs, Square, Weights};
use crate::Real;
use crate::sparse::sweep::{GROUP, at, gather, get, groups, put, shape};

/// The steps of Lanczos's method, as many as PETSc takes. The estimate is from below, and within a
/// few per cent.
const STEPS: usize = 10;

/// Numbers from -1 to 1, with no pattern that a matrix could share.
#[inline(always)]
fn noise(index: usize) -> f64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    f64::from((mixed >> 32) as i32) / f64::from(i32::MAX)
}

/// The vectors are weighted by `|D|`, under which `D^-1 A` is symmetric if `A` is. This start has
/// terms near one in that weighting, which keeps the sums in range.
#[kernel(instances(T = [f32, f64]))]
fn first_vector<T: Real>(t: Thread, inverse_diagonal: &[T], v: Disjoint<T>) {
    for (i, v) in v.each(t) {
        *v = T::from_f64(noise(i)) * inverse_diagonal[i].abs().sqrt();
    }
}

/// Gives the weighted `v . w` and `v . v`.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn weighted_dots<T: Real>(
    t: Thread,
    result: GridReduction<[f64; 2]>,
    inverse_diagonal: &[T],
    v: &[T],
    w: &[T],
) {
    let mut sums = [0.0; 2];
    for group in groups(t, v.len()) {
        let weights = gather(group, |i| at(inverse_diagonal, i, T::ONE));
        let (v, w) = (gather(group, |i| at(v, i, T::ZERO)), gather(group, |i| at(w, i, T::ZERO)));
        unroll!(GROUP, |k| {
            let weighted = v[k].to_f64() / weights[k].to_f64().abs();
            sums = [sums[0] + weighted * w[k].to_f64(), sums[1] + weighted * v[k].to_f64()];
        });
    }
    result.reduce(sums, |a, b| [a[0] + b[0], a[1] + b[1]]);
}

/// Replaces the vector before `v` with the one after it. `dots` has the sums of the steps so far.
///
/// The vectors are not normalised, since ten steps do not take them out of range.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn next_vector<T: Real>(t: Thread, dots: &[[f64; 2]], v: &[T], w: &[T], other: Cells<T>) {
    let [product, square] = dots[dots.len() - 1];
    let of_v = T::from_f64(product / square);
    let of_older = (dots.len() > 1).then(|| T::from_f64(square / dots[dots.len() - 2][1]));
    for group in groups(t, v.len()) {
        let own = gather(group, |i| at(w, i, T::ZERO) - of_v * at(v, i, T::ZERO));
        let older = gather(group, |i| of_older.map_or(T::ZERO, |weight| weight * get(other, i)));
        unroll!(GROUP, |k| put(other, group[k], own[k] - older[k]));
    }
}

/// The largest eigenvalue of the steps' tridiagonal matrix, by bisection.
#[kernel(block = 1)]
fn largest_eigenvalue(dots: &[[f64; 2]], radius: Cells<f64>) {
    let (mut diagonal, mut squares) = ([0.0; STEPS], [0.0; STEPS]);
    let mut steps = 0;
    for k in 0..STEPS {
        diagonal[k] = dots[k][0] / dots[k][1];
        squares[k] = if k == 0 { 0.0 } else { dots[k][1] / dots[k - 1][1] };
        // A small matrix has run out of directions by then.
        if !diagonal[k].is_finite() || k > 0 && squares[k] < 1e-8 {
            break;
        }
        steps += 1;
    }
    let bounds_all = |bound: f64| {
        let mut pivot = 1.0;
        (0..steps).all(|k| {
            pivot = bound - diagonal[k] - squares[k] / pivot;
            pivot > 0.0
        })
    };
    // The diagonal of `D^-1 A` is all ones, so no smaller bound can hold.
    let mut low = 1.0;
    let mut high = (0..steps).fold(low, |sum, k| sum + diagonal[k].abs() + 2.0 * squares[k].sqrt());
    for _ in 0..16 {
        let middle = (low * high).sqrt();
        if bounds_all(middle) { high = middle } else { low = middle }
    }
    radius.set(0, high);
}

/// Queues the estimate.
pub fn estimate_radius<T: Real>(
    stream: &Stream,
    Square { matrix, inverse_diagonal }: Square<'_, T>,
    radius: &mut DeviceScalar<f64>,
) -> Result<()> {
    let len = inverse_diagonal.len();
    let shape = shape(stream.device(), len, 8);
    let [mut v, mut w, mut other] =
        [stream.scratch(len)?, stream.scratch(len)?, stream.scratch(len)?];
    let mut dots = stream.scratch(STEPS)?;
    first_vector::<T>(stream, len, inverse_diagonal, write_only(&mut v))?;
    for step in 0..STEPS {
        let inputs = Inputs { scales: Some(inverse_diagonal), ..Inputs::default() };
        matrix.blend(stream, Weights::PRODUCT, inputs, &v, &mut w)?;
        let result = &mut dots.view_mut(step..=step);
        weighted_dots::<T>(stream, shape, write_only(result), inverse_diagonal, &v, &w)?;
        if step + 1 < STEPS {
            next_vector::<T>(stream, shape, dots.view(..=step), &v, &w, &mut other)?;
            std::mem::swap(&mut v, &mut other);
        }
    }
    largest_eigenvalue(stream, 1, &dots, write_only(radius)).map(drop)
}
