//! The product of two matrices. Its pattern is found once, and its values again whenever they
//! change.
//!
//! Each row of the product collects its columns in a hash table, which a thread for each entry of
//! the left matrix fills. A table's size is a guess, so the work is repeated if one runs full.

use std::sync::atomic::Ordering::Relaxed;

use warplend::Result;
use warplend::prelude::*;

use super::grouping::{Extents, sort_groups};
use super::{Entries, EntriesArgs, EntriesOf, Groups, Pattern, count_up};
use crate::Real;
use crate::sparse::sweep::{NONE, runs_as_on_gpu};

/// Probes grow long in a fuller table.
#[inline(always)]
fn is_crowded(count: u32, size: u32) -> bool {
    count >= size - size / 8
}

/// The guess is far below a row's number of terms, since in the products of multigrid most terms
/// share their column with others.
#[kernel]
fn guess_table_sizes(t: Thread, a: Entries<'_>, b: Entries<'_>, sizes: Disjoint<u32>) {
    for (row, size) in sizes.each(t) {
        *size = 0;
        if row < a.rows() {
            let lengths = a.columns_of(row).iter().map(|&inner| b.of_row(inner as usize).len());
            let (terms, longest) = lengths.fold((0, 0), |(sum, most), n| (sum + n, n.max(most)));
            let guess = (2 * longest).max(4 * (terms as f32).sqrt() as usize).min(2 * terms);
            *size = (guess + 2).min(u32::MAX as usize) as u32;
        }
    }
}

#[kernel]
fn grow_crowded_tables(t: Thread, counts: &[u32], sizes: Disjoint<u32>, has_grown: Cells<u32>) {
    for (row, size) in sizes.each(t) {
        if *size > 0 && is_crowded(counts[row], *size) {
            *size = size.saturating_mul(4);
            has_grown.swap(0, 1);
        }
    }
}

/// Whether `column` is new to the table. A full table takes nothing.
#[inline(always)]
fn insert(table: Cells<u32>, column: u32) -> bool {
    let mut slot = (column.wrapping_mul(0x9e37_79b1) as usize * table.len()) >> 32;
    for _ in 0..table.len() {
        let mut held = table.atomic(slot).load(Relaxed);
        if held == NONE {
            match table.atomic(slot).compare_exchange(NONE, column, Relaxed) {
                Ok(_) => return true,
                Err(other) => held = other,
            }
        }
        if held == column {
            break;
        }
        slot = if slot + 1 == table.len() { 0 } else { slot + 1 };
    }
    false
}

#[kernel]
fn collect_columns(
    t: Thread,
    a: Entries<'_>,
    b: Entries<'_>,
    starts: &[u32],
    tables: Cells<u32>,
    counts: Cells<u32>,
) {
    let entry = t.global_index();
    if entry >= a.indices.len() {
        return;
    }
    let row = a.row(entry);
    let size = starts[row + 1] - starts[row];
    let table = tables.slice(starts[row] as usize, size as usize);
    let mut count = counts.atomic(row).load(Relaxed);
    for &column in b.columns_of(a.column(entry)) {
        if is_crowded(count, size) {
            break;
        }
        if column != NONE && insert(table, column) {
            count = counts.fetch_add(row, 1) + 1;
        }
    }
}

#[kernel]
fn empty_tables(t: Thread, tables: Entries<'_>, offsets: &[u32], indices: Cells<u32>) {
    let row = t.global_index();
    if row < tables.rows() {
        let columns = tables.columns_of(row).iter().filter(|&&column| column != NONE);
        for (place, &column) in (offsets[row] as usize..).zip(columns) {
            indices.set(place, column);
        }
    }
}

impl Pattern {
    /// The pattern of `a` times `b`. The rows of `a` may be unsorted and repeat a column, and an
    /// entry of `b` in the column [`NONE`] is skipped.
    pub(in crate::sparse) fn of_product(
        stream: &Stream,
        a: EntriesOf<'_>,
        b: &Self,
    ) -> Result<Self> {
        let entries_of_a = || EntriesArgs { offsets: a.offsets, indices: a.indices };
        let rows = a.offsets.len() - 1;
        let mut sizes = stream.scratch(rows + 1)?;
        guess_table_sizes(stream, rows + 1, entries_of_a(), b.arguments(), write_only(&mut sizes))?;
        let (tables, counts) = loop {
            let Extents { offsets: starts, total, .. } = count_up(stream, &sizes)?;
            let mut slots = stream.scratch(total)?;
            stream.fill(&mut slots, NONE)?;
            let mut counts = stream.zeros(rows + 1)?;
            let entries = a.indices.len();
            let a = entries_of_a();
            collect_columns(stream, entries, a, b.arguments(), &starts, &mut slots, &mut counts)?;
            let mut has_grown = stream.scalar(0)?;
            grow_crowded_tables(stream, rows + 1, &counts, &mut sizes, &mut has_grown)?;
            if stream.get(&has_grown)? == 0 {
                break (Self { columns: b.columns, offsets: starts, indices: slots }, counts);
            }
        };
        let extents = count_up(stream, &counts)?;
        let mut indices = stream.scratch(extents.total)?;
        empty_tables(stream, rows, tables.arguments(), &extents.offsets, write_only(&mut indices))?;
        drop(tables);
        let Groups { offsets, items } = sort_groups(stream, extents, counts.view(..0), indices)?;
        Ok(Self { columns: b.columns, offsets, indices: items })
    }
}

#[derive(Clone, Copy, Arguments)]
struct Factor<'k, T: Real> {
    entries: Entries<'k>,
    values: &'k [T],
}

/// A thread for each entry looks its terms up. That takes more steps than there are terms, but no
/// thread waits for another.
#[kernel(instances(T = [f32, f64]))]
fn multiply_by_entry<T: Real>(
    t: Thread,
    a: Factor<'_, T>,
    b: Factor<'_, T>,
    product: Entries<'_>,
    values: Disjoint<T>,
) {
    for (entry, value) in values.each(t) {
        let column = product.column(entry);
        let mut sum = T::ZERO;
        for left in a.entries.of_row(product.row(entry)) {
            if let Some(right) = b.entries.find(a.entries.column(left), column) {
                sum += a.values[left] * b.values[right];
            }
        }
        *value = sum;
    }
}

/// For the CPU. It adds the terms in the order of [`multiply_by_entry`], so the bits are the same.
#[kernel(instances(T = [f32, f64]))]
fn multiply_by_row<T: Real>(
    t: Thread,
    a: Factor<'_, T>,
    b: Factor<'_, T>,
    product: Entries<'_>,
    values: Cells<T>,
) {
    let row = t.global_index();
    if row >= product.rows() {
        return;
    }
    product.of_row(row).for_each(|entry| values.set(entry, T::ZERO));
    for left in a.entries.of_row(row) {
        for right in b.entries.of_row(a.entries.column(left)) {
            let entry = product.find(row, b.entries.column(right));
            let entry = entry.expect("the pattern is that of the product");
            values.set(entry, values.get(entry) + a.values[left] * b.values[right]);
        }
    }
}

impl Pattern {
    /// Computes the `values` of a product that has this pattern.
    pub(in crate::sparse) fn multiply<T: Real>(
        &self,
        stream: &Stream,
        factors: [(&Self, &DeviceBuffer<T>); 2],
        values: &mut DeviceBuffer<T>,
    ) -> Result<()> {
        let [a, b] =
            factors.map(|(pattern, values)| FactorArgs { entries: pattern.arguments(), values });
        let product = self.arguments();
        let values = write_only(values);
        if runs_as_on_gpu(stream.device(), self.rows()) {
            multiply_by_entry::<T>(stream, self.entries(), a, b, product, values).map(drop)
        } else {
            multiply_by_row::<T>(stream, self.rows(), a, b, product, values).map(drop)
        }
    }
}
