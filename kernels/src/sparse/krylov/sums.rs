//! The two sums that the methods take: a dot product and a norm.

use warplend::GridReduction;
use warplend::prelude::*;

use crate::Real;
use crate::sparse::matrix::sliced::Sliced;
use crate::sparse::sweep::{GROUP, at, gather, get, groups, put};
use crate::vector::norm;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Sums {
    pub dot: f64,
    /// The sums of squares of tiny, middling and huge elements, kept apart so that none underflows
    /// or overflows.
    squares: [f64; 3],
}

impl Sums {
    pub const ZERO: Self = Self { dot: 0.0, squares: [0.0; 3] };

    /// Adds `a * b` to the dot product, and `measured` to the norm's vector.
    #[inline(always)]
    pub fn add<T: Real>(&mut self, a: T, b: T, measured: T) {
        self.dot += a.to_f64() * b.to_f64();
        let measured = measured.to_f64();
        let (range, square) =
            if size_of::<T>() == 4 { (1, measured * measured) } else { norm::square(measured) };
        unroll!(3, |k| if k == range {
            self.squares[k] += square;
        });
    }

    #[inline(always)]
    pub fn plus(mut self, other: Self) -> Self {
        self.dot += other.dot;
        unroll!(3, |k| self.squares[k] += other.squares[k]);
        self
    }

    #[inline(always)]
    pub fn norm(self) -> f64 {
        norm::root(self.squares[0], self.squares[1], self.squares[2])
    }
}

/// Multiplies `y` by `scales`, and gives `u . y` and the norm of `y`.
#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 3)]
pub fn scale_and_sum<T: Real>(
    t: Thread,
    running: &u32,
    result: GridReduction<Sums>,
    scales: &[T],
    u: &[T],
    y: Cells<T>,
) {
    if *running == 0 {
        return;
    }
    let mut sums = Sums::ZERO;
    for group in groups(t, y.len()) {
        let new = gather(group, |i| at(scales, i, T::ONE) * get(y, i));
        let u = gather(group, |i| at(u, i, T::ZERO));
        unroll!(GROUP, |k| {
            if !scales.is_empty() {
                put(y, group[k], new[k]);
            }
            sums.add(u[k], new[k], new[k]);
        });
    }
    result.reduce(sums, Sums::plus);
}

/// Sets `y = A x` and does the work of [`scale_and_sum`], in one pass.
#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 3)]
pub fn multiply_and_sum<T: Real>(
    t: Thread,
    running: &u32,
    result: GridReduction<Sums>,
    a: Sliced<'_, T>,
    x: &[T],
    scales: &[T],
    u: &[T],
    y: Disjoint<T>,
) {
    if *running == 0 {
        return;
    }
    let mut sums = Sums::ZERO;
    for (row, y) in y.each(t) {
        *y = at(scales, row, T::ONE) * a.streamed_row_times(row, |column| at(x, column, T::ZERO));
        sums.add(at(u, row, T::ZERO), *y, *y);
    }
    result.reduce(sums, Sums::plus);
}
