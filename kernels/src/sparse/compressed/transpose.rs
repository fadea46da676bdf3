//! The transpose. Its pattern is found once, and its values again whenever they change.

use warplend::Result;
use warplend::prelude::*;

use super::{Compressed, Entries, Groups, Pattern, group_by};
use crate::Real;
use crate::sparse::sweep::fetch;

#[kernel]
fn rows_of_entries(t: Thread, a: Entries<'_>, entries: Disjoint<u32>) {
    for (_, entry) in entries.each(t) {
        *entry = a.row(*entry as usize) as u32;
    }
}

#[kernel(instances(T = [f32, f64]))]
fn mirror_values<T: Real>(
    t: Thread,
    a: Entries<'_>,
    values: &[T],
    transposed: Entries<'_>,
    mirrored: Disjoint<T>,
) {
    for (entry, value) in mirrored.each(t) {
        *value = fetch(values, a.find(transposed.column(entry), transposed.row(entry)));
    }
}

impl Pattern {
    pub(in crate::sparse) fn transpose(&self, stream: &Stream) -> Result<Self> {
        let Groups { offsets, mut items } =
            group_by(stream, self.indices.as_view(), self.indices.view(..0), self.columns)?;
        rows_of_entries(stream, items.len(), self.arguments(), &mut items)?;
        Ok(Self { columns: self.rows(), offsets, indices: items })
    }
}

impl<T: Real> Compressed<T> {
    /// Computes the values of a matrix whose pattern is the transpose of `a`'s.
    pub fn set_to_transpose(&mut self, stream: &Stream, a: &Self) -> Result<()> {
        mirror_values::<T>(
            stream,
            self.values.len(),
            a.pattern.arguments(),
            &a.values,
            self.pattern.arguments(),
            write_only(&mut self.values),
        )
        .map(drop)
    }
}
