//! The product for rows of similar length: a thread to a row.
//!
//! A slice is 32 rows, stored column by column so that a warp's loads coalesce. Its columns are the
//! matrix's [`Diagonals`] if that takes less room. Otherwise it is sliced ELLPACK: the rows are
//! padded to the longest, and each entry has an index.

use std::ops::Range;

use warplend::Result;
use warplend::hardware::{load_streaming, prefetch};
use warplend::prelude::*;

use super::CsrMatrix;
use super::diagonals::Diagonals;
use super::sweep::at;
use crate::Real;

pub const SLICE: usize = 32;
/// Entries that a thread has in flight. A mask of [`Diagonals`] has a bit for each.
pub const BATCH: usize = 8;
/// From a batch's first entry to its last. The arrays have this much to spare at their end.
const REACH: usize = (BATCH - 1) * SLICE + 1;
/// The column of padding, which no vector has.
const NOWHERE: u32 = u32::MAX;
const LINE_BYTES: usize = 128;
const CACHED_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct SlicedMatrix<T: Real> {
    /// Where each slice starts, in units of 32 entries. This and `indices` are only for ELLPACK.
    starts: DeviceBuffer<u32>,
    indices: DeviceBuffer<u32>,
    /// Zero for ELLPACK, which has no `offsets` and `masks` either.
    diagonals: u32,
    offsets: DeviceBuffer<[u32; BATCH]>,
    masks: DeviceBuffer<u8>,
    values: DeviceBuffer<T>,
}

#[derive(Clone, Copy, Arguments)]
pub struct Sliced<'k, T: Real> {
    starts: &'k [u32],
    indices: &'k [u32],
    diagonals: u32,
    offsets: &'k [[u32; BATCH]],
    masks: &'k [u8],
    values: &'k [T],
}

type Arguments<'a, T> = SlicedArgs<
    &'a DeviceBuffer<u32>,
    &'a DeviceBuffer<u32>,
    &'a DeviceBuffer<[u32; BATCH]>,
    &'a DeviceBuffer<u8>,
    &'a DeviceBuffer<T>,
>;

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
        match Diagonals::of(matrix, padded * (size_of::<T>() + size_of::<u32>())) {
            Some(diagonals) => Self::by_diagonals(stream, diagonals).map(Some),
            None => Self::as_ellpack(stream, matrix, starts).map(Some),
        }
    }

    fn by_diagonals(stream: &Stream, diagonals: Diagonals<T>) -> Result<Self> {
        let Diagonals { count, offsets, masks, mut values } = diagonals;
        values.extend([T::ZERO; REACH]);
        Ok(Self {
            starts: stream.zeros(0)?,
            indices: stream.zeros(0)?,
            diagonals: count as u32,
            offsets: stream.buffer_from(offsets)?,
            masks: stream.buffer_from(masks)?,
            values: stream.buffer_from(values)?,
        })
    }

    fn as_ellpack(stream: &Stream, matrix: &CsrMatrix<T>, starts: Vec<u32>) -> Result<Self> {
        let len = starts[starts.len() - 1] as usize * SLICE + REACH;
        let (mut indices, mut values) = (vec![NOWHERE; len], vec![T::ZERO; len]);
        for row in 0..matrix.rows() {
            let places = (starts[row / SLICE] as usize * SLICE + row % SLICE..).step_by(SLICE);
            let (columns, entries) = matrix.row(row);
            for ((place, &column), &value) in places.zip(columns).zip(entries) {
                (indices[place], values[place]) = (column, value);
            }
        }
        Ok(Self {
            starts: stream.buffer_from(starts)?,
            indices: stream.buffer_from(indices)?,
            diagonals: 0,
            offsets: stream.zeros(0)?,
            masks: stream.zeros(0)?,
            values: stream.buffer_from(values)?,
        })
    }

    pub fn arguments(&self) -> Arguments<'_, T> {
        let Self { starts, indices, diagonals, offsets, masks, values } = self;
        SlicedArgs { starts, indices, diagonals: *diagonals, offsets, masks, values }
    }
}

/// Consecutive entries of one row.
#[derive(Clone, Copy)]
struct Batch<T> {
    columns: [u32; BATCH],
    values: [T; BATCH],
    /// An entry without its bit is a gap, which must not pass on a NaN of the vector.
    mask: u32,
}

impl<T: Real> Batch<T> {
    #[inline(always)]
    fn add_products(&self, mut sum: T, gather: &impl Gather<T>) -> T {
        let factors = gather(self.columns);
        unroll!(BATCH, |k| {
            sum += self.values[k] * if self.mask >> k & 1 != 0 { factors[k] } else { T::ZERO }
        });
        sum
    }
}

/// Gives a vector's elements in a batch's columns, and zero past its end.
pub trait Gather<T>: Fn([u32; BATCH]) -> [T; BATCH] {}

impl<T, F: Fn([u32; BATCH]) -> [T; BATCH]> Gather<T> for F {}

#[inline(always)]
fn one_by_one<T: Real>(x: impl Fn(usize) -> T) -> impl Gather<T> {
    #[inline(always)]
    move |columns: [u32; BATCH]| {
        let mut factors = [T::ZERO; BATCH];
        unroll!(BATCH, |k| factors[k] = x(columns[k] as usize));
        factors
    }
}

/// A row's first batch, and whether it has no other.
pub struct Head<T> {
    batch: Batch<T>,
    is_all: bool,
}

/// The first `count` entries of a batch, and then `padding`.
#[inline(always)]
fn load_batch<const STREAMED: bool, V: Pod>(reach: &[V], count: u32, padding: V) -> [V; BATCH] {
    let mut batch = [padding; BATCH];
    unroll!(BATCH, |k| if (k as u32) < count {
        batch[k] = if STREAMED { load_streaming(&reach[k * SLICE]) } else { reach[k * SLICE] };
    });
    batch
}

/// Prefetches cache line number `line` of the `len` entries from `first`, if they reach that far.
#[inline(always)]
fn prefetch_line<V>(entries: &[V], first: usize, len: usize, line: usize) {
    let offset = line * LINE_BYTES / size_of::<V>();
    if let Some(entry) = entries.get(first + offset).filter(|_| offset < len) {
        prefetch(entry);
    }
}

impl<T: Real> Sliced<'_, T> {
    /// One element of the product. `x` must give zero past the vector's end.
    #[inline(always)]
    pub fn row_times(self, row: usize, x: impl Fn(usize) -> T) -> T {
        self.add_batches::<false>(row, 0, T::ZERO, one_by_one(x))
    }

    /// The same, but a matrix too large for the caches leaves them to the vectors.
    #[inline(always)]
    pub fn streamed_row_times(self, row: usize, x: impl Fn(usize) -> T) -> T {
        match size_of_val(self.values) > CACHED_BYTES {
            true => self.add_batches::<true>(row, 0, T::ZERO, one_by_one(x)),
            false => self.add_batches::<false>(row, 0, T::ZERO, one_by_one(x)),
        }
    }

    /// With the other rows of its slice, prefetches the entries about `distance` rows further on.
    #[inline(always)]
    pub fn prefetch(self, row: usize, distance: usize) {
        let (start, width) = self.extent(row);
        let first = (start + width as usize * (distance / SLICE)) * SLICE;
        prefetch_line(self.values, first, width as usize * SLICE, row % SLICE);
        prefetch_line(self.indices, first, width as usize * SLICE, row % SLICE);
    }

    /// The columns of storage before a row's slice, and in it.
    #[inline(always)]
    fn extent(self, row: usize) -> (usize, u32) {
        // A matrix has fewer than 2^31 rows, and 32 bits make for shorter products.
        let slice = row as u32 as usize / SLICE;
        if self.diagonals > 0 {
            return (slice * self.diagonals as usize, self.diagonals);
        }
        let start = at(self.starts, slice, 0);
        (start as usize, at(self.starts, slice + 1, start) - start)
    }

    /// A row's start, for a thread that multiplies by it again and again.
    #[inline(always)]
    pub fn head(self, row: usize) -> Head<T> {
        let empty = Batch { columns: [NOWHERE; BATCH], values: [T::ZERO; BATCH], mask: 0 };
        Head {
            batch: self.fold::<false, _>(row, 0..1, empty, |_, batch| batch),
            is_all: self.fold::<false, _>(row, 1..2, true, |_, _| false),
        }
    }

    /// As [`row_times`](Self::row_times), given the row's [`head`](Self::head).
    #[inline(always)]
    pub fn held_row_times(self, row: usize, head: &Head<T>, x: impl Gather<T>) -> T {
        let sum = head.batch.add_products(T::ZERO, &x);
        if head.is_all { sum } else { self.add_batches::<false>(row, 1, sum, x) }
    }

    /// Adds the products of a row's batches, from number `first` on.
    #[inline(always)]
    fn add_batches<const STREAMED: bool>(
        self,
        row: usize,
        first: u32,
        sum: T,
        x: impl Gather<T>,
    ) -> T {
        self.fold::<STREAMED, _>(
            row,
            first..u32::MAX,
            sum,
            #[inline(always)]
            |sum, batch| batch.add_products(sum, &x),
        )
    }

    /// Folds those of the `batches` that the row has.
    #[inline(always)]
    fn fold<const STREAMED: bool, S>(
        self,
        row: usize,
        batches: Range<u32>,
        mut state: S,
        step: impl Fn(S, Batch<T>) -> S,
    ) -> S {
        let (slice, lane) = (row as u32 as usize / SLICE, row % SLICE);
        let [mut done, end] =
            [batches.start, batches.end].map(|it| it.saturating_mul(BATCH as u32));
        if self.diagonals > 0 {
            let per_row = self.diagonals.div_ceil(BATCH as u32) as usize;
            while done < self.diagonals && done < end {
                let (batch, count) = (done as usize / BATCH, self.diagonals - done);
                let place = (slice * self.diagonals as usize + done as usize) * SLICE + lane;
                let values = &self.values[place..place + REACH];
                let mut columns = self.offsets[batch];
                let mask = self.masks[(slice * per_row + batch) * SLICE + lane].into();
                let values = load_batch::<STREAMED, _>(values, count, T::ZERO);
                unroll!(BATCH, |k| columns[k] = columns[k].wrapping_add(row as u32));
                state = step(state, Batch { columns, values, mask });
                done += BATCH as u32;
            }
            return state;
        }
        let (start, width) = self.extent(row);
        while done < width && done < end {
            let place = (start + done as usize) * SLICE + lane;
            let indices = &self.indices[place..place + REACH];
            let values = &self.values[place..place + REACH];
            let columns = load_batch::<STREAMED, _>(indices, width - done, NOWHERE);
            let values = load_batch::<STREAMED, _>(values, width - done, T::ZERO);
            state = step(state, Batch { columns, values, mask: u32::MAX });
            done += BATCH as u32;
        }
        state
    }
}

#[kernel(instances(T = [f32, f64]), block = 256, min_blocks = 4)]
pub fn sliced_product<T: Real>(t: Thread, a: Sliced<'_, T>, x: &[T], y: Disjoint<T>) {
    for (row, y) in y.each(t) {
        *y = a.row_times(row, |column| at(x, column, T::ZERO));
    }
}
