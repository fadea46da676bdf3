//! A sparse matrix in host memory.

use warplend::Result;

use super::invalid;
use crate::Real;

/// The most rows or columns that a matrix may have.
pub(super) const MAX_DIMENSION: usize = i32::MAX as usize;
/// The most entries that a matrix may hold.
pub(super) const MAX_ENTRIES: usize = u32::MAX as usize;

/// A sparse matrix on the host, in compressed sparse row form.
///
/// Indices count from 0. Each row's columns ascend, and none appears twice.
/// [`upload`](Self::upload) gives the matrix that a device multiplies by.
#[derive(Clone, Debug, PartialEq)]
pub struct CsrMatrix<T> {
    pub(super) columns: usize,
    pub(super) offsets: Vec<u32>,
    pub(super) indices: Vec<u32>,
    pub(super) values: Vec<T>,
}

impl<T: Real> CsrMatrix<T> {
    /// Builds a matrix from `(row, column, value)` in any order. Duplicates are summed.
    pub fn from_triplets(
        rows: usize,
        columns: usize,
        triplets: &[(usize, usize, T)],
    ) -> Result<Self> {
        check_size(rows, columns, triplets.len())?;
        let mut offsets = vec![0u32; rows + 1];
        for (at, &(row, column, _)) in triplets.iter().enumerate() {
            if row >= rows || column >= columns {
                return Err(invalid(format!(
                    "triplet {at} is at ({row}, {column}), outside a {rows} x {columns} matrix \
                     (indices count from 0)"
                )));
            }
            offsets[row + 1] += 1;
        }
        for row in 0..rows {
            offsets[row + 1] += offsets[row];
        }

        let mut next = offsets.clone();
        let mut indices = vec![0; triplets.len()];
        let mut values = vec![T::ZERO; triplets.len()];
        for &(row, column, value) in triplets {
            let at = next[row] as usize;
            (indices[at], values[at]) = (column as u32, value);
            next[row] += 1;
        }
        Ok(Self { columns, offsets, indices, values }.with_ordered_rows())
    }

    /// Builds a matrix from CSR arrays: row `i` holds the entries `offsets[i]..offsets[i + 1]` of
    /// `indices` and `values`. A row's columns may come in any order. Duplicates are summed.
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
                "the row offsets must run from 0 to the number of values, {entries}, not from {} to {}",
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
        Ok(Self { columns, offsets, indices, values }.with_ordered_rows())
    }

    /// Sorts each row and sums its duplicates, in place.
    fn with_ordered_rows(mut self) -> Self {
        let mut entries: Vec<(u32, T)> = Vec::new();
        let (mut start, mut kept) = (0, 0);
        for offset in &mut self.offsets[1..] {
            let end = *offset as usize;
            entries.clear();
            entries.extend((start..end).map(|at| (self.indices[at], self.values[at])));
            entries.sort_by_key(|entry| entry.0);
            for same in entries.chunk_by(|a, b| a.0 == b.0) {
                self.indices[kept] = same[0].0;
                self.values[kept] = same.iter().map(|entry| entry.1).sum();
                kept += 1;
            }
            (start, *offset) = (end, kept as u32);
        }
        self.indices.truncate(kept);
        self.values.truncate(kept);
        self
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
