//! Summing triplets into a matrix, on the device.

use warplend::Result;
use warplend::prelude::*;

use super::DeviceMatrix;
use crate::Real;
use crate::sparse::compressed::{Entries, EntriesArgs, Groups, count_up, group_by};
use crate::sparse::csr::check_size;
use crate::sparse::sweep::NONE;
use crate::sparse::{Pattern, invalid};

/// A matrix whose entries are sums of triplets, as finite elements give them.
///
/// The triplets' positions are analysed once. After that a kernel of yours writes a value for each,
/// and [`assemble`](Self::assemble) sums them, with no atomics and the same bits on every run.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::sparse::Assembly;
///
/// let stream = Device::auto()?.stream()?;
/// let rows = stream.buffer_from(&[0, 1, 0])?;
/// let columns = stream.buffer_from(&[1, 0, 1])?;
/// let mut assembly = Assembly::new(&stream, [2, 2], &rows, &columns)?;
/// assembly.assemble(&stream, &stream.buffer_from(&[1.0, 5.0, 2.0])?)?;
/// assert_eq!(assembly.matrix().values(&stream)?.to_vec()?, [3.0, 5.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Besides the matrix, it keeps four bytes for each triplet and for each entry. Making it sorts the
/// triplets on the device, and waits for the stream several times. `assemble` takes one launch and
/// a temporary value for each entry, and then costs what [`DeviceMatrix::set_values`] does. It
/// never waits.
#[derive(Debug)]
pub struct Assembly<T: Real> {
    matrix: DeviceMatrix<T>,
    /// The triplets of each entry.
    terms: Groups,
}

#[kernel]
fn find_stray(t: Thread, size: [usize; 2], rows: &[u32], columns: &[u32], first: Cells<u32>) {
    let i = t.global_index();
    if i < rows.len() && (rows[i] as usize >= size[0] || columns[i] as usize >= size[1]) {
        first.fetch_min(0, i as u32);
    }
}

/// Marks each of the `sorted` triplets that starts an entry.
#[kernel]
fn mark_heads(t: Thread, sorted: &[u32], rows: &[u32], columns: &[u32], heads: Disjoint<u32>) {
    let position =
        |place: usize| sorted.get(place).map(|&i| [rows[i as usize], columns[i as usize]]);
    for (place, head) in heads.each(t) {
        let is_new = position(place) != position(place.wrapping_sub(1));
        *head = u32::from(is_new && place < sorted.len());
    }
}

/// Lists each entry's first term and its column. `entry_at` counts the entries that start before
/// each place. The last entry's terms end at the last place.
#[kernel]
fn list_heads(
    t: Thread,
    sorted: &[u32],
    columns: &[u32],
    entry_at: &[u32],
    starts: Cells<u32>,
    indices: Cells<u32>,
) {
    let place = t.global_index();
    if place == sorted.len() {
        starts.set(indices.len(), place as u32);
    } else if place < sorted.len() && entry_at[place] != entry_at[place + 1] {
        starts.set(entry_at[place] as usize, place as u32);
        indices.set(entry_at[place] as usize, columns[sorted[place] as usize]);
    }
}

#[kernel]
fn places_to_entries(t: Thread, entry_at: &[u32], offsets: Disjoint<u32>) {
    offsets.each(t).for_each(|(_, offset)| *offset = entry_at[*offset as usize]);
}

#[kernel(instances(T = [f32, f64]))]
fn sum_terms<T: Real>(t: Thread, terms: Entries<'_>, values: &[T], sums: Disjoint<T>) {
    for (entry, sum) in sums.each(t) {
        *sum = terms.columns_of(entry).iter().map(|&term| values[term as usize]).sum();
    }
}

impl<T: Real> Assembly<T> {
    /// Analyses triplets at `(rows[i], columns[i])`, in any order, for a matrix of `size`, its rows
    /// and columns. The values start as zeros. It waits for the stream.
    ///
    /// # Errors
    /// `InvalidInput` if `rows` and `columns` differ in length, a triplet lies outside the matrix,
    /// or the size is past [the limits](crate::sparse::CsrMatrix#limits). See also [the common
    /// errors](crate#errors).
    pub fn new(
        stream: &Stream,
        size: [usize; 2],
        rows: &impl DeviceSlice<Element = u32>,
        columns: &impl DeviceSlice<Element = u32>,
    ) -> Result<Self> {
        let (rows, columns) = (rows.as_view(), columns.as_view());
        let count = rows.len();
        check_size(size[0], size[1], count)?;
        if columns.len() != count {
            return Err(invalid(format!(
                "there are {count} row indices and {} column indices: give both for each triplet",
                columns.len()
            )));
        }
        let mut stray = stream.scalar(NONE)?;
        find_stray(stream, count, size, rows, columns, &mut stray)?;
        if let Some(i) = Some(stream.get(&stray)?).filter(|&i| i != NONE).map(|i| i as usize) {
            let [row, column] = [rows, columns].map(|all| stream.to_vec(&all.view(i..=i)));
            return Err(invalid(format!(
                "triplet {i} is at ({}, {}), outside a {} x {} matrix (indices count from 0)",
                row?[0], column?[0], size[0], size[1]
            )));
        }

        let Groups { mut offsets, items: sorted } = group_by(stream, rows, columns, size[0])?;
        let mut heads = stream.scratch(count + 1)?;
        mark_heads(stream, count + 1, &sorted, rows, columns, write_only(&mut heads))?;
        let entries = count_up(stream, &heads)?;
        let mut starts = stream.scratch(entries.total + 1)?;
        let mut indices = stream.scratch(entries.total)?;
        let entry_at = &entries.offsets;
        let outputs = (write_only(&mut starts), write_only(&mut indices));
        list_heads(stream, count + 1, &sorted, columns, entry_at, outputs.0, outputs.1)?;
        places_to_entries(stream, offsets.len(), entry_at, &mut offsets)?;
        let pattern = Pattern { columns: size[1], offsets, indices };
        Ok(Self {
            matrix: DeviceMatrix::with_pattern(stream, pattern)?,
            terms: Groups { offsets: starts, items: sorted },
        })
    }

    /// Queues the sums of `values`, one for each triplet, as the matrix's new values. It can be
    /// recorded.
    ///
    /// # Errors
    /// `InvalidInput` unless there is one value for each triplet. See also [the common
    /// errors](crate#errors).
    pub fn assemble<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        values: &impl DeviceSlice<Element = T>,
    ) -> Result<()> {
        let values = values.as_view();
        let Groups { offsets, items } = &self.terms;
        if values.len() != items.len() {
            return Err(invalid(format!(
                "there are {} values for {} triplets: give one for each, or make a new `Assembly` \
                 for other positions",
                values.len(),
                items.len()
            )));
        }
        let mut sums = queue.scratch(self.matrix.entries())?;
        let terms = EntriesArgs { offsets, indices: items };
        sum_terms::<T>(queue, sums.len(), terms, values, write_only(&mut sums))?;
        self.matrix.set_values(queue, &sums)
    }

    /// The matrix. It and its clones see each [`assemble`](Self::assemble).
    pub fn matrix(&self) -> &DeviceMatrix<T> {
        &self.matrix
    }
}
