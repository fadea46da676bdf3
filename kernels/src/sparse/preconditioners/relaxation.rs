//! One pass over a matrix, with the vector work around its product built in.
//!
//! It is a step of a smoother, a residual, a restriction or a prolongation, as its weights say.

use warplend::prelude::*;
use warplend::{Result, View};

use crate::Real;
use crate::sparse::DeviceMatrix;
use crate::sparse::compressed::{Compressed, Entries, EntriesArgs};
use crate::sparse::matrix::Storage;
use crate::sparse::matrix::sliced::{Sliced, SlicedMatrix};
use crate::sparse::sweep::{GROUP, NONE, at, runs_as_on_gpu};

/// The weights of `y = of_x x + of_y y + of_residual scales (b - A x) / radius`. A vector whose
/// weight is zero is not read.
#[derive(Clone, Copy, Value)]
pub struct Weights {
    pub of_x: f64,
    pub of_y: f64,
    pub of_residual: f64,
}

impl Weights {
    pub const RESIDUAL: Self = Self { of_x: 0.0, of_y: 0.0, of_residual: 1.0 };
    /// This and [`ADD_PRODUCT`](Self::ADD_PRODUCT) need an empty `b`.
    pub const PRODUCT: Self = Self { of_x: 0.0, of_y: 0.0, of_residual: -1.0 };
    pub const ADD_PRODUCT: Self = Self { of_x: 0.0, of_y: 1.0, of_residual: -1.0 };
}

/// An empty `radius` or `scales` stands for ones, and an empty `b` for zeros.
#[derive(Clone, Copy, Arguments)]
struct Blend<'k, T: Real> {
    weights: Weights,
    radius: &'k [f64],
    scales: &'k [T],
    b: &'k [T],
    x: &'k [T],
}

impl<T: Real> Blend<'_, T> {
    /// The part of a row's result that needs no product, and the product's factor.
    #[inline(always)]
    fn terms(self, row: usize, y: impl FnOnce() -> T) -> [T; 2] {
        let Weights { of_x, of_y, of_residual } = self.weights;
        let factor =
            T::from_f64(of_residual / at(self.radius, 0, 1.0)) * at(self.scales, row, T::ONE);
        let mut rest = factor * at(self.b, row, T::ZERO);
        if of_x != 0.0 {
            rest += T::from_f64(of_x) * self.x[row];
        }
        if of_y != 0.0 {
            rest += T::from_f64(of_y) * y();
        }
        [rest, -factor]
    }
}

#[kernel(instances(T = [f32, f64]), block = 256, min_blocks = 4)]
fn blend_sliced<T: Real>(t: Thread, a: Sliced<'_, T>, blend: Blend<'_, T>, y: Disjoint<T>) {
    for (row, y) in y.each(t) {
        let [rest, factor] = blend.terms(row, || *y);
        *y = rest + factor * a.streamed_row_times(row, |column| at(blend.x, column, T::ZERO));
    }
}

/// Each row has `2^lane_bits` lanes.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn blend_compressed<T: Real>(
    t: Thread,
    a: Entries<'_>,
    values: &[T],
    lane_bits: u32,
    blend: Blend<'_, T>,
    y: Cells<T>,
) {
    let lanes = 1 << lane_bits;
    let (row, lane) = (t.global_index() >> lane_bits, t.global_index() & (lanes - 1));
    let is_writer = row < y.len() && lane == 0;
    let [rest, factor] = if is_writer { blend.terms(row, || y.get(row)) } else { [T::ZERO; 2] };
    let entries = if row < y.len() { a.of_row(row) } else { 0..0 };
    let (columns, values) = (&a.indices[entries.clone()], &values[entries]);
    let mut first = lane;
    let mut sum = T::ZERO;
    while first < columns.len() {
        let mut batch = [(NONE, T::ZERO); GROUP];
        unroll!(GROUP, |k| batch[k] =
            (at(columns, first + k * lanes, NONE), at(values, first + k * lanes, T::ZERO)));
        unroll!(GROUP, |k| batch[k].1 *= at(blend.x, batch[k].0 as usize, T::ZERO));
        unroll!(GROUP, |k| sum += batch[k].1);
        first += GROUP * lanes;
    }
    for bit in 0..lane_bits {
        sum += t.shuffle_xor(sum, 1 << bit);
    }
    if is_writer {
        y.set(row, rest + factor * sum);
    }
}

/// Sets `y = weight scales b / radius`, which is a smoother's step from zero.
#[kernel(instances(T = [f32, f64]))]
pub fn scale<T: Real>(t: Thread, weight: f64, radius: &f64, scales: &[T], b: &[T], y: Disjoint<T>) {
    let factor = T::from_f64(weight / radius);
    y.each(t).for_each(|(i, y)| *y = factor * scales[i] * b[i]);
}

/// A matrix in any storage.
#[derive(Clone, Copy)]
pub enum Operand<'a, T: Real> {
    Sliced(&'a SlicedMatrix<T>),
    /// The offsets, the indices and the values.
    Compressed(&'a DeviceBuffer<u32>, &'a DeviceBuffer<u32>, &'a DeviceBuffer<T>),
}

impl<'a, T: Real> From<&'a Compressed<T>> for Operand<'a, T> {
    fn from(matrix: &'a Compressed<T>) -> Self {
        Self::Compressed(&matrix.pattern.offsets, &matrix.pattern.indices, &matrix.values)
    }
}

impl<'a, T: Real> From<&'a DeviceMatrix<T>> for Operand<'a, T> {
    fn from(matrix: &'a DeviceMatrix<T>) -> Self {
        match &*matrix.storage {
            Storage::Sliced(sliced) => Self::Sliced(sliced),
            Storage::Tiled(tiled) => {
                Self::Compressed(&matrix.offsets, &tiled.indices, &tiled.values)
            }
        }
    }
}

/// A square matrix, the user's or one of multigrid's own.
#[derive(Clone, Copy)]
pub struct Square<'a, T: Real> {
    pub matrix: Operand<'a, T>,
    pub inverse_diagonal: &'a DeviceBuffer<T>,
}

impl<'a, T: Real> From<&'a DeviceMatrix<T>> for Square<'a, T> {
    fn from(matrix: &'a DeviceMatrix<T>) -> Self {
        Self { matrix: matrix.into(), inverse_diagonal: &matrix.inverse_diagonal }
    }
}

/// What a pass reads, besides its matrix and `x`.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a, T: Real> {
    pub radius: Option<&'a DeviceScalar<f64>>,
    pub scales: Option<&'a DeviceBuffer<T>>,
    pub b: Option<&'a DeviceBuffer<T>>,
}

impl<T: Real> Operand<'_, T> {
    /// Queues the pass that [`Weights`] describes.
    pub fn blend<'h>(
        self,
        queue: &impl Queue<'h>,
        weights: Weights,
        inputs: Inputs<'_, T>,
        x: &DeviceBuffer<T>,
        y: &mut DeviceBuffer<T>,
    ) -> Result<()> {
        let rows = y.len();
        let none = x.view(..0);
        let radius: View<'_, f64> = inputs.radius.map_or(none.cast()?, DeviceSlice::as_view);
        let [scales, b] = [inputs.scales, inputs.b].map(|it| it.map_or(none, DeviceSlice::as_view));
        let blend = BlendArgs { weights, radius, scales, b, x };
        // An output that is not read is write-only, which is another type.
        macro_rules! launch {
            ($y:expr) => {
                match self {
                    Self::Sliced(a) => blend_sliced::<T>(queue, rows, a.arguments(), blend, $y),
                    Self::Compressed(offsets, indices, values) => {
                        let a = EntriesArgs { offsets, indices };
                        let bits = lane_bits(queue.device(), rows, values.len());
                        let threads = if queue.device().is_gpu() { 256 } else { 32 };
                        let shape = Launch::covering(rows << bits, threads);
                        blend_compressed::<T>(queue, shape, a, values, bits, blend, $y)
                    }
                }
            };
        }
        if weights.of_y == 0.0 { launch!(write_only(y)) } else { launch!(y) }.map(drop)
    }
}

/// A lane gets about one group of a row's entries, or one entry if the rows are too few to fill a
/// GPU.
fn lane_bits(device: &Device, rows: usize, entries: usize) -> u32 {
    let each = if entries < 1 << 18 { 1 } else { GROUP };
    let lanes = if runs_as_on_gpu(device, rows) { entries / (each * rows).max(1) } else { 1 };
    lanes.next_power_of_two().ilog2().min(5)
}
