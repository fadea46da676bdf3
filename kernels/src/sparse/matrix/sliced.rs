//! The product for rows of similar length: a thread to a row, with values in a sliced [`Layout`].

use std::ops::Range;

use warplend::Result;
use warplend::hardware::{load_streaming, prefetch};
use warplend::prelude::*;

use super::layout::{BATCH, Layout, REACH, SLICE, Slices, SlicesOf};
use crate::Real;
use crate::sparse::compressed::jacobi_factor;
use crate::sparse::sweep::{NONE, at, put};

const LINE_BYTES: usize = 128;
const CACHED_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct SlicedMatrix<T: Real> {
    pub layout: Layout,
    pub values: DeviceBuffer<T>,
}

#[derive(Clone, Copy, Arguments)]
pub struct Sliced<'k, T: Real> {
    slices: Slices<'k>,
    values: &'k [T],
}

impl<T: Real> SlicedMatrix<T> {
    pub fn new(stream: &Stream, layout: Layout) -> Result<Self> {
        Ok(Self { values: stream.zeros(layout.places)?, layout })
    }

    pub fn arguments(&self) -> SlicedArgs<SlicesOf<'_>, &DeviceBuffer<T>> {
        SlicedArgs { slices: self.layout.arguments(), values: &self.values }
    }
}

/// Brings values from the order of compressed rows into their places, and zeros into the gaps.
#[kernel(instances(T = [f32, f64]))]
pub fn place_values<T: Real>(
    t: Thread,
    slices: Slices<'_>,
    offsets: &[u32],
    ordered: &[T],
    values: Cells<T>,
    inverse_diagonal: Cells<T>,
) {
    let row = t.global_index();
    if row + 1 >= offsets.len() {
        return;
    }
    let mut entry = offsets[row] as usize;
    let mut diagonal = T::ZERO;
    slices.for_each_place(row, |place, column| {
        let value = if column == NONE { T::ZERO } else { ordered[entry] };
        entry += usize::from(column != NONE);
        diagonal = if column as usize == row { value } else { diagonal };
        values.set(place, value);
    });
    put(inverse_diagonal, row, jacobi_factor(diagonal));
}

/// Brings the columns, the values or both into the order of compressed rows.
#[kernel(instances(T = [f32, f64]))]
pub fn list_entries<T: Real>(
    t: Thread,
    a: Sliced<'_, T>,
    offsets: &[u32],
    indices: Cells<u32>,
    values: Cells<T>,
) {
    let row = t.global_index();
    if row + 1 >= offsets.len() {
        return;
    }
    let mut entry = offsets[row] as usize;
    a.slices.for_each_place(row, |place, column| {
        if column != NONE {
            put(indices, entry, column);
            put(values, entry, a.values[place]);
            entry += 1;
        }
    });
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

    /// As [`row_times`](Self::row_times), but a matrix too large for the caches is read past them,
    /// so that the vectors stay cached.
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
        let (start, width) = self.slices.extent(row);
        let first = (start + width as usize * (distance / SLICE)) * SLICE;
        prefetch_line(self.values, first, width as usize * SLICE, row % SLICE);
        prefetch_line(self.slices.indices, first, width as usize * SLICE, row % SLICE);
    }

    /// A row's start, for a thread that multiplies by it again and again.
    #[inline(always)]
    pub fn head(self, row: usize) -> Head<T> {
        let empty = Batch { columns: [NONE; BATCH], values: [T::ZERO; BATCH], mask: 0 };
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
        if self.slices.diagonals > 0 {
            let per_row = self.slices.diagonals.div_ceil(BATCH as u32) as usize;
            while done < self.slices.diagonals && done < end {
                let batch = done as usize / BATCH;
                let count = self.slices.diagonals - done;
                let place = (slice * self.slices.diagonals as usize + done as usize) * SLICE + lane;
                let values = &self.values[place..place + REACH];
                let mut columns = self.slices.offsets[batch];
                let mask = self.slices.masks[(slice * per_row + batch) * SLICE + lane].into();
                let values = load_batch::<STREAMED, _>(values, count, T::ZERO);
                unroll!(BATCH, |k| columns[k] = columns[k].wrapping_add(row as u32));
                state = step(state, Batch { columns, values, mask });
                done += BATCH as u32;
            }
            return state;
        }
        let (start, width) = self.slices.extent(row);
        while done < width && done < end {
            let place = (start + done as usize) * SLICE + lane;
            let indices = &self.slices.indices[place..place + REACH];
            let values = &self.values[place..place + REACH];
            let columns = load_batch::<STREAMED, _>(indices, width - done, NONE);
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
