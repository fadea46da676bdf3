//! The product for rows of similar length: a thread to a row, on sliced ELLPACK storage.
//!
//! A slice is 32 rows, padded to the longest and stored column by column, so a warp's loads coalesce.

use warplend::Result;
use warplend::hardware::load_streaming;
use warplend::prelude::*;

use super::CsrMatrix;
use super::sweep::at;
use crate::Real;

const SLICE: usize = 32;
/// The column of padding, which no vector has.
const NOWHERE: u32 = u32::MAX;
/// Entries that a thread has in flight.
const BATCH: usize = 8;
const CACHED_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct SlicedMatrix<T: Real> {
    /// Where each slice starts, in units of 32 entries.
    starts: DeviceBuffer<u32>,
    indices: DeviceBuffer<u32>,
    values: DeviceBuffer<T>,
}

#[derive(Clone, Copy, Arguments)]
pub struct Sliced<'k, T: Real> {
    starts: &'k [u32],
    indices: &'k [u32],
    values: &'k [T],
}

impl<T: Real> SlicedMatrix<T> {
    /// `None` if the rows are too uneven, or too few and long, for this product.
    pub fn upload(stream: &Stream, matrix: &CsrMatrix<T>) -> Result<Option<Self>> {
        let (rows, mut starts, mut longest) = (matrix.rows(), vec![0], 0);
        for first in (0..rows).step_by(SLICE) {
            let width = (first..rows.min(first + SLICE))
                .map(|row| matrix.row(row).0.len())
                .max()
                .unwrap_or(0);
            starts.push(starts[starts.len() - 1] + width as u32);
            longest = longest.max(width);
        }
        let padded = starts[starts.len() - 1] as usize * SLICE;
        if padded > (1 << 18) + matrix.entries() / 4 * 5 || longest > 128.max(rows / 512) {
            return Ok(None);
        }
        let (mut indices, mut values) = (vec![NOWHERE; padded], vec![T::ZERO; padded]);
        for row in 0..rows {
            let (places, (columns, entries)) = (
                (starts[row / SLICE] as usize * SLICE + row % SLICE..).step_by(SLICE),
                matrix.row(row),
            );
            for ((place, &column), &value) in places.zip(columns).zip(entries) {
                (indices[place], values[place]) = (column, value);
            }
        }
        Ok(Some(Self {
            starts: stream.buffer_from(starts)?,
            indices: stream.buffer_from(indices)?,
            values: stream.buffer_from(values)?,
        }))
    }

    pub fn arguments(
        &self,
    ) -> SlicedArgs<&DeviceBuffer<u32>, &DeviceBuffer<u32>, &DeviceBuffer<T>> {
        SlicedArgs { starts: &self.starts, indices: &self.indices, values: &self.values }
    }
}

impl<T: Real> Sliced<'_, T> {
    /// One element of the product. `x` must give zero past the vector's end.
    #[inline(always)]
    pub fn row_times(self, row: usize, x: impl Fn(usize) -> T) -> T {
        self.multiply::<false>(row, x)
    }

    /// The same, but a matrix too large for the caches leaves them to the vectors.
    #[inline(always)]
    pub fn streamed_row_times(self, row: usize, x: impl Fn(usize) -> T) -> T {
        match size_of_val(self.values) > CACHED_BYTES {
            true => self.multiply::<true>(row, x),
            false => self.multiply::<false>(row, x),
        }
    }

    #[inline(always)]
    fn multiply<const STREAMED: bool>(self, row: usize, x: impl Fn(usize) -> T) -> T {
        let [start, end] =
            [row / SLICE, row / SLICE + 1].map(|slice| at(self.starts, slice, 0) as usize * SLICE);
        let (indices, values) = (&self.indices[..end], &self.values[..end]);
        let (mut place, mut sum) = (start + row % SLICE, T::ZERO);
        while place < end {
            let mut batch = [(NOWHERE, T::ZERO); BATCH];
            unroll!(BATCH, |k| {
                let place = place + k * SLICE;
                batch[k] = match STREAMED {
                    true if place < end => {
                        (load_streaming(&indices[place]), load_streaming(&values[place]))
                    }
                    _ => (at(indices, place, NOWHERE), at(values, place, T::ZERO)),
                }
            });
            let mut factors = [T::ZERO; BATCH];
            unroll!(BATCH, |k| factors[k] = x(batch[k].0 as usize));
            unroll!(BATCH, |k| sum += batch[k].1 * factors[k]);
            place += BATCH * SLICE;
        }
        sum
    }
}

#[kernel(instances(T = [f32, f64]), block = 256)]
pub fn sliced_product<T: Real>(t: Thread, a: Sliced<'_, T>, x: &[T], y: Disjoint<T>) {
    for (row, y) in y.each(t) {
        *y = a.row_times(row, |column| at(x, column, T::ZERO));
    }
}
