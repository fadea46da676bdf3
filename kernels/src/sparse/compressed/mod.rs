//! Compressed sparse rows on the device: the form that set-up work reads and makes.

mod grouping;
mod product;
mod transpose;

use std::ops::Range;

use warplend::Result;
use warplend::prelude::*;

pub use grouping::{Groups, count_up, group_by, group_of};

use super::sweep::{NONE, fetch};
use super::{CsrMatrix, invalid};
use crate::Real;

/// Where a sparse matrix has entries, as compressed sparse rows on the device.
///
/// It lets a kernel of yours compute the values for
/// [`DeviceMatrix::set_values`](super::DeviceMatrix::set_values).
#[derive(Debug)]
pub struct Pattern {
    pub(super) columns: usize,
    pub(super) offsets: DeviceBuffer<u32>,
    pub(super) indices: DeviceBuffer<u32>,
}

impl Pattern {
    /// Row `i` has the entries `offsets[i]..offsets[i + 1]`.
    pub fn offsets(&self) -> &DeviceBuffer<u32> {
        &self.offsets
    }

    /// Each entry's column. They ascend within a row.
    pub fn indices(&self) -> &DeviceBuffer<u32> {
        &self.indices
    }

    pub(super) fn upload<T: Real>(stream: &Stream, matrix: &CsrMatrix<T>) -> Result<Self> {
        let (offsets, indices, _) = matrix.as_csr();
        Ok(Self {
            columns: matrix.columns(),
            offsets: stream.buffer_from(offsets)?,
            indices: stream.buffer_from(indices)?,
        })
    }

    pub(super) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn entries(&self) -> usize {
        self.indices.len()
    }

    pub(super) fn arguments(&self) -> EntriesOf<'_> {
        EntriesArgs { offsets: &self.offsets, indices: &self.indices }
    }
}

/// A [`Pattern`] in a kernel.
#[derive(Clone, Copy, Arguments)]
pub struct Entries<'k> {
    pub offsets: &'k [u32],
    pub indices: &'k [u32],
}

pub type EntriesOf<'a> = EntriesArgs<&'a DeviceBuffer<u32>, &'a DeviceBuffer<u32>>;

impl<'k> Entries<'k> {
    #[inline(always)]
    pub fn rows(self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn of_row(self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    #[inline(always)]
    pub fn columns_of(self, row: usize) -> &'k [u32] {
        &self.indices[self.of_row(row)]
    }

    #[inline(always)]
    pub fn column(self, entry: usize) -> usize {
        self.indices[entry] as usize
    }

    #[inline(always)]
    pub fn row(self, entry: usize) -> usize {
        group_of(self.offsets, entry)
    }

    #[inline(always)]
    pub fn find(self, row: usize, column: usize) -> Option<usize> {
        self.find_among(self.of_row(row), column)
    }

    /// The entry in `column`, among some consecutive entries of one row.
    #[inline(always)]
    pub fn find_among(self, entries: Range<usize>, column: usize) -> Option<usize> {
        let found = self.indices[entries.clone()].binary_search(&(column as u32));
        found.ok().map(|place| entries.start + place)
    }
}

#[derive(Debug)]
pub struct Compressed<T: Real> {
    pub pattern: Pattern,
    pub values: DeviceBuffer<T>,
}

impl<T: Real> Compressed<T> {
    /// Its values are yet to be computed.
    pub fn with_pattern(stream: &Stream, pattern: Pattern) -> Result<Self> {
        Ok(Self { values: stream.scratch(pattern.entries())?, pattern })
    }

    pub fn parts(&self) -> (&Pattern, &DeviceBuffer<T>) {
        (&self.pattern, &self.values)
    }

    /// Refuses a row whose diagonal entry is missing, zero or not finite. `who` names the
    /// preconditioner, for the message.
    pub fn check_diagonal(&self, stream: &Stream, who: &str) -> Result<()> {
        let Self { pattern, values } = self;
        let mut first = stream.scalar(NONE)?;
        find_bad_diagonal::<T>(stream, pattern.rows(), pattern.arguments(), values, &mut first)?;
        match stream.get(&first)? {
            NONE => Ok(()),
            row => Err(invalid(format!(
                "the diagonal entry of row {row} (counting from 0) is missing, zero or not finite, \
                 and {who} divides by it: reorder the rows, or choose another preconditioner"
            ))),
        }
    }
}

#[kernel(instances(T = [f32, f64]))]
fn find_bad_diagonal<T: Real>(t: Thread, a: Entries<'_>, values: &[T], first: Cells<u32>) {
    let row = t.global_index();
    if row < a.rows() {
        let diagonal = fetch(values, a.find(row, row));
        if diagonal == T::ZERO || !diagonal.is_finite() {
            first.fetch_min(0, row as u32);
        }
    }
}

/// What Jacobi multiplies by. Like PETSc's, it takes a zero for a one.
#[inline(always)]
pub fn jacobi_factor<T: Real>(diagonal: T) -> T {
    if diagonal == T::ZERO { T::ONE } else { T::ONE / diagonal }
}

#[kernel(instances(T = [f32, f64]))]
pub fn invert_diagonal<T: Real>(t: Thread, a: Entries<'_>, values: &[T], inverse: Disjoint<T>) {
    for (row, inverse) in inverse.each(t) {
        *inverse = jacobi_factor(fetch(values, a.find(row, row)));
    }
}
