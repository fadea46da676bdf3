//! A sparse matrix in host memory.

use std::collections::TryReserveError;

use warplend::{Error, ErrorKind, Result};

use super::invalid;
use crate::Real;

/// The most rows or columns that a matrix may have.
pub(super) const MAX_DIMENSION: usize = i32::MAX as usize;
/// The most entries that a matrix may hold.
pub(super) const MAX_ENTRIES: usize = u32::MAX as usize;

/// A sparse matrix on the host, in compressed sparse row form.
///
/// It is for building, reading and writing a matrix: from [triplets](Self::from_triplets), [CSR
/// arrays](Self::from_csr) or a [Matrix Market file](Self::read_matrix_market).
/// [`upload`](Self::upload) then gives the [`DeviceMatrix`](super::DeviceMatrix) that a solver
/// takes.
///
/// Indices count from 0. Each row's columns ascend, and none appears twice.
///
/// # Examples
/// ```
/// use warplend_kernels::sparse::CsrMatrix;
///
/// // The two triplets at (0, 0) are summed.
/// let a = CsrMatrix::from_triplets(2, 2, &[(0, 0, 1.0), (1, 0, 5.0), (0, 0, 2.0)])?;
/// assert_eq!(a.entries(), 2);
/// assert_eq!(a.multiply(&[2.0, 0.0])?, [6.0, 10.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It takes four bytes and a value for each entry, and four bytes for each row. Building it sorts
/// each row, on the calling thread. Only `upload` uses a device.
///
/// # Limits
/// A matrix has at most 2^31 - 1 rows, as many columns, and 2^32 - 1 entries.
#[derive(Clone, Debug, PartialEq)]
pub struct CsrMatrix<T> {
    pub(super) columns: usize,
    pub(super) offsets: Vec<u32>,
    pub(super) indices: Vec<u32>,
    pub(super) values: Vec<T>,
}

impl<T: Real> CsrMatrix<T> {
    /// Builds a matrix from `(row, column, value)` in any order. Duplicates are summed.
    ///
    /// # Errors
    /// `InvalidInput` if a triplet lies outside the matrix, or the size is past [the
    /// limits](Self#limits). `OutOfMemory` if the system refuses the memory.
    pub fn from_triplets(
        rows: usize,
        columns: usize,
        triplets: &[(usize, usize, T)],
    ) -> Result<Self> {
        check_size(rows, columns, triplets.len())?;
        let footprint = Footprint::of::<T>(rows, columns, triplets.len());
        let mut offsets = footprint.zeros::<u32>(rows + 1)?;
        for (at, &(row, column, _)) in triplets.iter().enumerate() {
            if row >= rows || column >= columns {
                return Err(invalid(format!(
                    "triplet {at} is at ({row}, {column}), outside a {rows} x {columns} matrix \
                     (indices count from 0)"
                )));
            }
            offsets[row + 1] += 1;
        }
        // `offsets[row + 1]` becomes the row's start, and moves to its end as the row is filled.
        let mut start = 0;
        for offset in &mut offsets[1..] {
            start += std::mem::replace(offset, start);
        }

        let mut indices = footprint.zeros(triplets.len())?;
        let mut values = footprint.zeros(triplets.len())?;
        for &(row, column, value) in triplets {
            let at = offsets[row + 1] as usize;
            indices[at] = column as u32;
            values[at] = value;
            offsets[row + 1] += 1;
        }
        Self { columns, offsets, indices, values }.with_ordered_rows()
    }

    /// Builds a matrix from CSR arrays: row `i` holds the entries `offsets[i]..offsets[i + 1]` of
    /// `indices` and `values`. A row's columns may come in any order. Duplicates are summed.
    ///
    /// # Errors
    /// `InvalidInput` if:
    ///
    /// - `indices` and `values` differ in length;
    /// - `offsets` are not `rows + 1` numbers that run from 0 to that length and never fall;
    /// - an index is not below `columns`, or the size is past [the limits](Self#limits).
    ///
    /// `OutOfMemory` if the system refuses the memory to sort a row.
    pub fn from_csr(
        rows: usize,
        columns: usize,
        offsets: Vec<u32>,
        indices: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        let entries = values.len();
        check_size(rows, columns, entries)?;
        if indices.len() != entries {
            return Err(invalid(format!(
                "there are {} column indices for {entries} values: give one for each",
                indices.len()
            )));
        }
        if offsets.len() != rows + 1 {
            return Err(invalid(format!(
                "a matrix of {rows} rows needs {} row offsets, not {}",
                rows + 1,
                offsets.len()
            )));
        }
        if offsets[0] != 0 || offsets[rows] as usize != entries {
            return Err(invalid(format!(
                "the row offsets must run from 0 to the number of values, {entries}, \
                 not from {} to {}",
                offsets[0], offsets[rows]
            )));
        }
        if let Some(row) = offsets.windows(2).position(|pair| pair[0] > pair[1]) {
            return Err(invalid(format!(
                "the row offsets must not fall, but row {row} runs from {} to {}",
                offsets[row],
                offsets[row + 1]
            )));
        }
        if let Some(at) = indices.iter().position(|&column| column as usize >= columns) {
            return Err(invalid(format!(
                "entry {at} is in column {}, but the matrix has {columns} columns \
                 (indices count from 0)",
                indices[at]
            )));
        }
        Self { columns, offsets, indices, values }.with_ordered_rows()
    }

    /// Sorts each row and sums its duplicates, in place.
    fn with_ordered_rows(mut self) -> Result<Self> {
        let footprint = Footprint::of::<T>(self.rows(), self.columns, self.entries());
        // The position keeps duplicates in order. A stable sort would allocate, and might abort.
        let mut entries: Vec<(u32, u32, T)> = Vec::new();
        let (mut start, mut kept) = (0, 0);
        for offset in &mut self.offsets[1..] {
            let end = *offset as usize;
            entries.clear();
            footprint.granted(entries.try_reserve(end - start))?;
            entries.extend((start..end).map(|at| (self.indices[at], at as u32, self.values[at])));
            entries.sort_unstable_by_key(|&(column, at, _)| (column, at));
            for same in entries.chunk_by(|a, b| a.0 == b.0) {
                self.indices[kept] = same[0].0;
                self.values[kept] = same.iter().map(|entry| entry.2).sum();
                kept += 1;
            }
            start = end;
            *offset = kept as u32;
        }
        self.indices.truncate(kept);
        self.values.truncate(kept);
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of stored entries.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// The row offsets, column indices and values, as [`from_csr`](Self::from_csr) takes them.
    pub fn as_csr(&self) -> (&[u32], &[u32], &[T]) {
        (&self.offsets, &self.indices, &self.values)
    }

    /// The columns and values of one row.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn row(&self, row: usize) -> (&[u32], &[T]) {
        let range = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        (&self.indices[range.clone()], &self.values[range])
    }

    /// What the Jacobi preconditioner divides by: the diagonal, with 1 in place of each zero.
    pub fn jacobi_diagonal(&self) -> Vec<T> {
        let entry = |row: usize| {
            let (indices, values) = self.row(row);
            let stored = indices.binary_search(&(row as u32)).ok().map(|at| values[at]);
            stored.filter(|&value| value != T::ZERO).unwrap_or(T::ONE)
        };
        (0..self.rows().min(self.columns)).map(entry).collect()
    }

    /// The product with `x`, computed on the calling thread.
    ///
    /// # Errors
    /// `InvalidInput` unless `x` has an element for each column.
    pub fn multiply(&self, x: &[T]) -> Result<Vec<T>> {
        super::check_length("x", x.len(), self.columns, "columns")?;
        let product = |row| {
            let (indices, values) = self.row(row);
            let entries = indices.iter().zip(values);
            entries.fold(T::ZERO, |sum, (&column, &value)| sum + value * x[column as usize])
        };
        Ok((0..self.rows()).map(product).collect())
    }
}

pub(super) fn check_size(rows: usize, columns: usize, entries: usize) -> Result<()> {
    if rows.max(columns) > MAX_DIMENSION || entries > MAX_ENTRIES {
        return Err(invalid(format!(
            "a {rows} x {columns} matrix of {entries} entries is too large: the limits are \
             {MAX_DIMENSION} rows or columns, and {MAX_ENTRIES} entries"
        )));
    }
    Ok(())
}

/// The host memory that it takes to build a matrix, for the error if there is too little.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    rows: usize,
    columns: usize,
    entries: usize,
    /// The bytes of the triplets and of the matrix together.
    bytes: usize,
}

impl Footprint {
    pub(super) fn of<T>(rows: usize, columns: usize, entries: usize) -> Self {
        let each = size_of::<(usize, usize, T)>() + size_of::<u32>() + size_of::<T>();
        Self { rows, columns, entries, bytes: (rows + 1) * size_of::<u32>() + entries * each }
    }

    /// Asks for all of it at once. A system that overcommits would grant each array alone, and end
    /// the process as they fill.
    pub(super) fn check(self) -> Result<()> {
        let mut all = Vec::<u8>::new();
        let outcome = all.try_reserve_exact(self.bytes);
        // The optimiser takes an unused allocation to succeed.
        std::hint::black_box(all);
        self.granted(outcome)
    }

    pub(super) fn granted(self, outcome: Result<(), TryReserveError>) -> Result<()> {
        let Self { rows, columns, entries, bytes } = self;
        outcome.map_err(|_| {
            let message = format!(
                "a {rows} x {columns} matrix of {entries} entries is too large for the host's \
                 memory: building it takes about {} MB, which the system refused. If the size is \
                 right, free memory or use a larger machine",
                bytes.div_ceil(1_000_000)
            );
            Error::new(ErrorKind::OutOfMemory, message)
        })
    }

    fn zeros<E: Clone + Default>(self, len: usize) -> Result<Vec<E>> {
        let mut zeros = Vec::new();
        self.granted(zeros.try_reserve_exact(len))?;
        zeros.resize(len, E::default());
        Ok(zeros)
    }
}
