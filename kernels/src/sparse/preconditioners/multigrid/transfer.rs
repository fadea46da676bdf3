//! The matrices that lead from a level to the next, and back.
//!
//! The tentative prolongator `T` spreads each coarse unknown over its aggregate. A step of Jacobi
//! smooths that into the prolongator `P`. The restriction is `P`'s transpose `R`, and the coarse
//! matrix is `R A P`.

use warplend::Result;
use warplend::prelude::*;

use super::aggregation::Aggregation;
use super::null_space::NullSpace;
use crate::Real;
use crate::sparse::Pattern;
use crate::sparse::compressed::{Compressed, Entries, EntriesArgs};
use crate::sparse::csr::check_size;
use crate::sparse::sweep::{NONE, at};

/// Jacobi's weight, times the largest eigenvalue. It gives the smoothest columns.
const DAMPING: f64 = 4.0 / 3.0;

#[derive(Debug)]
pub struct Transfer<T: Real> {
    /// Each node's aggregate.
    homes: DeviceBuffer<u32>,
    /// The values of `T`.
    basis: NullSpace<T>,
    pub prolongator: Compressed<T>,
    pub restriction: Compressed<T>,
    /// The pattern of `A P`.
    halfway: Pattern,
}

#[derive(Clone, Copy, Arguments)]
struct Tentative<'k> {
    homes: &'k [u32],
    block_size: u32,
    vectors: u32,
}

impl Tentative<'_> {
    /// The first of the row's columns, which are consecutive, or [`NONE`].
    #[inline(always)]
    fn first_column(self, row: usize) -> u32 {
        let node = if self.block_size == 1 { row } else { (row as u32 / self.block_size) as usize };
        self.homes[node].saturating_mul(self.vectors)
    }
}

#[kernel]
fn list_tentative(
    t: Thread,
    tentative: Tentative<'_>,
    offsets: Disjoint<u32>,
    indices: Cells<u32>,
) {
    let rows = offsets.len() - 1;
    let vectors = tentative.vectors;
    for (row, offset) in offsets.each(t) {
        *offset = row as u32 * vectors;
        for k in (0..vectors).filter(|_| row < rows) {
            indices.set((*offset + k) as usize, tentative.first_column(row).saturating_add(k));
        }
    }
}

/// Computes `P = (I - DAMPING D^-1 A / radius) T`. A term that is not in the pattern comes of a
/// weak entry, and counts as if that were on the diagonal. So the constant is still in the range of
/// `P`.
#[kernel(instances(T = [f32, f64]))]
fn smooth_tentative<T: Real>(
    t: Thread,
    a: Entries<'_>,
    a_values: &[T],
    inverse_diagonal: &[T],
    radius: &f64,
    tentative: Tentative<'_>,
    basis: &[T],
    p: Entries<'_>,
    p_values: Disjoint<T>,
) {
    let vectors = tentative.vectors as usize;
    for (entry, value) in p_values.each(t) {
        let (row, column) = (p.row(entry), p.indices[entry]);
        let vector = column % tentative.vectors;
        let first = column - vector;
        let basis_at = |row: usize| at(basis, row * vectors + vector as usize, T::ONE);
        let is_own = tentative.first_column(row) == first;
        let mut sum = T::ZERO;
        for term in a.of_row(row) {
            let other = a.column(term);
            let theirs = tentative.first_column(other);
            if theirs == first || is_own && theirs != NONE && p.find(row, theirs as usize).is_none()
            {
                sum += a_values[term] * basis_at(other);
            }
        }
        let own = if is_own { basis_at(row) } else { T::ZERO };
        *value = own - T::from_f64(DAMPING / radius) * (inverse_diagonal[row] * sum);
    }
}

impl<T: Real> Transfer<T> {
    /// Finds the patterns: its own, and that of the coarse matrix, which it gives too.
    pub fn new(
        stream: &Stream,
        a: &Pattern,
        aggregation: Aggregation,
        basis: NullSpace<T>,
    ) -> Result<(Self, Pattern)> {
        let Aggregation { strong, homes, count } = aggregation;
        let (rows, columns) = (a.rows(), count * basis.vectors);
        check_size(rows, columns, rows * basis.vectors)?;
        let mut offsets = stream.scratch(rows + 1)?;
        let mut indices = stream.scratch(rows * basis.vectors)?;
        let outputs = (write_only(&mut offsets), write_only(&mut indices));
        list_tentative(stream, rows + 1, tentative(&homes, &basis), outputs.0, outputs.1)?;
        // Leaving out the weak entries keeps the coarse matrices of a stretched grid sparse.
        let smoothing = if basis.is_constant() { &strong } else { &a.indices };
        let smoothing = EntriesArgs { offsets: &a.offsets, indices: smoothing };
        let p = Pattern::of_product(stream, smoothing, &Pattern { columns, offsets, indices })?;
        drop(strong);

        let halfway = Pattern::of_product(stream, a.arguments(), &p)?;
        let r = p.transpose(stream)?;
        let coarse = Pattern::of_product(stream, r.arguments(), &halfway)?;
        let prolongator = Compressed::with_pattern(stream, p)?;
        let restriction = Compressed::with_pattern(stream, r)?;
        Ok((Self { homes, basis, prolongator, restriction, halfway }, coarse))
    }

    /// Computes its values, and those of the `coarse` matrix.
    pub fn refresh(
        &mut self,
        stream: &Stream,
        a: &Compressed<T>,
        inverse_diagonal: &DeviceBuffer<T>,
        radius: &DeviceScalar<f64>,
        coarse: &mut Compressed<T>,
    ) -> Result<()> {
        let Self { homes, basis, prolongator: p, restriction: r, halfway } = self;
        smooth_tentative::<T>(
            stream,
            p.values.len(),
            a.pattern.arguments(),
            &a.values,
            inverse_diagonal,
            radius,
            tentative(homes, basis),
            &basis.values,
            p.pattern.arguments(),
            write_only(&mut p.values),
        )?;
        r.set_to_transpose(stream, p)?;
        let mut values = stream.scratch(halfway.entries())?;
        halfway.multiply(stream, [a.parts(), p.parts()], &mut values)?;
        coarse.pattern.multiply(stream, [r.parts(), (halfway, &values)], &mut coarse.values)
    }
}

fn tentative<'a, T: Real>(
    homes: &'a DeviceBuffer<u32>,
    basis: &NullSpace<T>,
) -> TentativeArgs<&'a DeviceBuffer<u32>> {
    TentativeArgs { homes, block_size: basis.block_size as u32, vectors: basis.vectors as u32 }
}
