//! The inverse of the coarsest matrix, by Gauss-Jordan elimination.

use warplend::Result;
use warplend::prelude::*;

use crate::Real;
use crate::sparse::Pattern;
use crate::sparse::compressed::{Compressed, Entries};
use crate::sparse::sweep::fetch;

/// A matrix of no more rows than this is inverted. Each row costs a launch.
pub const MAX_ROWS: usize = 96;

#[kernel(instances(T = [f32, f64]))]
fn densify<T: Real>(t: Thread, a: Entries<'_>, values: &[T], dense: Disjoint<T, Grid>) {
    for ([row, column], value) in dense.each(t) {
        *value = fetch(values, a.find(row, column));
    }
}

/// A pivot that is only rounding shows a singular matrix, as pure Neumann conditions give. The
/// diagonal entry takes its place. The inverse is then still exact for every right-hand side that
/// has a solution.
#[kernel(instances(T = [f32, f64]))]
fn eliminate<T: Real>(
    t: Thread,
    k: usize,
    inverse_diagonal: &[T],
    from: &[T],
    to: Disjoint<T, Grid>,
) {
    let at = |row: usize, column: usize| from[row * inverse_diagonal.len() + column];
    let is_singular = (at(k, k) * inverse_diagonal[k]).abs() < T::EPSILON.sqrt();
    let inverse = if is_singular { inverse_diagonal[k] } else { T::ONE / at(k, k) };
    for ([row, column], value) in to.each(t) {
        *value = match (row == k, column == k) {
            (true, true) => inverse,
            (true, false) => inverse * at(k, column),
            (false, true) => -inverse * at(row, k),
            (false, false) => at(row, column) - inverse * at(row, k) * at(k, column),
        };
    }
}

/// Room for the inverse of a matrix of so many rows.
pub fn full_matrix<T: Real>(stream: &Stream, rows: usize) -> Result<Compressed<T>> {
    let size = rows as u32;
    let offsets = stream.buffer_from((0..=size).map(|row| row * size).collect::<Vec<_>>())?;
    let indices = stream.buffer_from((0..size * size).map(|k| k % size).collect::<Vec<_>>())?;
    Compressed::with_pattern(stream, Pattern { columns: rows, offsets, indices })
}

pub fn invert<T: Real>(
    stream: &Stream,
    a: &Compressed<T>,
    inverse_diagonal: &DeviceBuffer<T>,
    inverse: &mut Compressed<T>,
) -> Result<()> {
    let rows = a.pattern.rows();
    let len = inverse.values.len();
    if rows == 0 {
        return Ok(());
    }
    let [mut from, mut to] = [stream.scratch(len)?, stream.scratch(len)?];
    densify::<T>(
        stream,
        [rows; 2],
        a.pattern.arguments(),
        &a.values,
        (write_only(&mut from), rows),
    )?;
    for k in 0..rows {
        eliminate::<T>(stream, [rows; 2], k, inverse_diagonal, &from, (write_only(&mut to), rows))?;
        std::mem::swap(&mut from, &mut to);
    }
    stream.copy(&from, &mut inverse.values).map(drop)
}
