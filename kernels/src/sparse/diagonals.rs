//! Storage by diagonals, for stencils and bands.
//!
//! It needs no column indices, which saves a third of the bytes. No load has to wait for an index
//! either.

use super::CsrMatrix;
use super::sliced::{BATCH, SLICE};
use crate::Real;

/// An offset that takes every row past the last column.
const OUTSIDE: u32 = 1 << 31;

pub struct Diagonals<T> {
    /// The number of diagonals that have an entry.
    pub count: usize,
    /// What each diagonal adds to a row to give its column, wrapping. The last batch is padded.
    pub offsets: Vec<[u32; BATCH]>,
    /// For each slice, batch and row, a bit for each diagonal on which the row has an entry.
    pub masks: Vec<u8>,
    /// For each slice, diagonal and row.
    pub values: Vec<T>,
}

impl<T: Real> Diagonals<T> {
    /// `None` if the matrix is empty, or would take more than `most_bytes`.
    pub fn of(matrix: &CsrMatrix<T>, most_bytes: usize) -> Option<Self> {
        let rows = matrix.rows().next_multiple_of(SLICE);
        let most = most_bytes.checked_div(rows * size_of::<T>() + rows / BATCH)?;
        let sorted = find_offsets(matrix, most).filter(|found| !found.is_empty())?;
        let (count, batches) = (sorted.len(), sorted.len().div_ceil(BATCH));
        let mut masks = vec![0; rows * batches];
        let mut values = vec![T::ZERO; rows * count];
        for row in 0..matrix.rows() {
            let (slice, lane) = (row / SLICE, row % SLICE);
            let (columns, entries) = matrix.row(row);
            let mut diagonal = 0;
            for (&column, &value) in columns.iter().zip(entries) {
                while sorted[diagonal] != offset(row, column) {
                    diagonal += 1;
                }
                masks[(slice * batches + diagonal / BATCH) * SLICE + lane] |=
                    1 << (diagonal % BATCH);
                values[(slice * count + diagonal) * SLICE + lane] = value;
            }
        }
        let pad =
            |part: &[i32]| std::array::from_fn(|k| part.get(k).map_or(OUTSIDE, |&it| it as u32));
        Some(Self { count, offsets: sorted.chunks(BATCH).map(pad).collect(), masks, values })
    }
}

fn offset(row: usize, column: u32) -> i32 {
    column as i32 - row as i32
}

/// The offsets of the diagonals that have an entry, ascending. `None` if there are more than `most`.
fn find_offsets<T: Real>(matrix: &CsrMatrix<T>, most: usize) -> Option<Vec<i32>> {
    let mut found = Vec::new();
    for row in 0..matrix.rows() {
        for &column in matrix.row(row).0 {
            if let Err(place) = found.binary_search(&offset(row, column)) {
                if found.len() == most {
                    return None;
                }
                found.insert(place, offset(row, column));
            }
        }
    }
    Some(found)
}
