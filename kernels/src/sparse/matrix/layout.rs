//! Where a sliced matrix keeps its entries.
//!
//! A slice is 32 rows, stored column by column so that a warp's loads coalesce. For stencils and
//! bands its columns are the matrix's diagonals. Those need no column indices, which saves a third
//! of the bytes, and no load has to wait for an index. Otherwise it is sliced ELLPACK: the rows are
//! padded to the longest, and each entry has an index.

use std::sync::atomic::Ordering::Relaxed;

use warplend::Result;
use warplend::prelude::*;

use crate::sparse::compressed::{Entries, Pattern};
use crate::sparse::sweep::{NONE, at};

pub const SLICE: usize = 32;
/// Entries that a thread has in flight. A mask has a bit for each.
pub const BATCH: usize = 8;
/// From a batch's first entry to its last. The arrays have this much to spare at their end.
pub const REACH: usize = (BATCH - 1) * SLICE + 1;
/// An offset that takes every row past the last column.
const OUTSIDE: u32 = 1 << 31;

#[derive(Debug)]
pub struct Layout {
    /// The length of the values, with their gaps.
    pub places: usize,
    /// Where each slice starts, in units of 32 entries. This and `indices` are only for ELLPACK.
    starts: DeviceBuffer<u32>,
    indices: DeviceBuffer<u32>,
    /// Zero for ELLPACK, which has no `offsets` and `masks` either.
    diagonals: u32,
    /// What each diagonal adds to a row to give its column, wrapping. The last batch is padded.
    offsets: DeviceBuffer<[u32; BATCH]>,
    /// For each slice, batch and row, a bit for each diagonal on which the row has an entry.
    masks: DeviceBuffer<u8>,
}

/// A [`Layout`] in a kernel.
#[derive(Clone, Copy, Arguments)]
pub struct Slices<'k> {
    pub starts: &'k [u32],
    pub indices: &'k [u32],
    pub diagonals: u32,
    pub offsets: &'k [[u32; BATCH]],
    pub masks: &'k [u8],
}

pub type SlicesOf<'a> = SlicesArgs<
    &'a DeviceBuffer<u32>,
    &'a DeviceBuffer<u32>,
    &'a DeviceBuffer<[u32; BATCH]>,
    &'a DeviceBuffer<u8>,
>;

impl Slices<'_> {
    /// The columns of storage before a row's slice, and in it.
    #[inline(always)]
    pub fn extent(self, row: usize) -> (usize, u32) {
        // A matrix has fewer than 2^31 rows, and 32 bits make for shorter products.
        let slice = row as u32 as usize / SLICE;
        if self.diagonals > 0 {
            return (slice * self.diagonals as usize, self.diagonals);
        }
        let start = at(self.starts, slice, 0);
        (start as usize, at(self.starts, slice + 1, start) - start)
    }

    /// Calls `visit` with each of a row's places, and with its column, which is [`NONE`] for a gap.
    #[inline(always)]
    pub fn for_each_place(self, row: usize, mut visit: impl FnMut(usize, u32)) {
        let (start, width) = self.extent(row);
        for k in 0..width as usize {
            let place = (start + k) * SLICE + row % SLICE;
            let column = if self.diagonals == 0 {
                self.indices[place]
            } else if self.masks[mask_place(self.offsets.len(), row, k)] >> (k % BATCH) & 1 != 0 {
                self.offsets[k / BATCH][k % BATCH].wrapping_add(row as u32)
            } else {
                NONE
            };
            visit(place, column);
        }
    }
}

#[inline(always)]
fn mask_place(batches: usize, row: usize, diagonal: usize) -> usize {
    (row / SLICE * batches + diagonal / BATCH) * SLICE + row % SLICE
}

#[kernel]
fn measure_slices(t: Thread, a: Entries<'_>, widths: Disjoint<u32>) {
    for (slice, width) in widths.each(t) {
        let rows = slice * SLICE..a.rows().min((slice + 1) * SLICE);
        *width = rows.map(|row| a.of_row(row).len() as u32).max().unwrap_or(0);
    }
}

/// Sets a bit for each diagonal that has an entry, counting from the bottom left corner.
#[kernel]
fn mark_diagonals(t: Thread, a: Entries<'_>, marks: Cells<u32>) {
    let row = t.global_index();
    if row < a.rows() {
        for &column in a.columns_of(row) {
            let diagonal = column as usize + a.rows() - row;
            let (word, bit) = (marks.atomic(diagonal / 32), 1 << (diagonal % 32));
            if word.load(Relaxed) & bit == 0 {
                word.fetch_or(bit, Relaxed);
            }
        }
    }
}

#[kernel]
fn place_masks(t: Thread, a: Entries<'_>, offsets: &[[u32; BATCH]], masks: Cells<u8>) {
    let row = t.global_index();
    if row < a.rows() {
        let mut columns = a.columns_of(row).iter().peekable();
        for (batch, its_offsets) in offsets.iter().enumerate() {
            let mut mask = 0;
            for (bit, offset) in its_offsets.iter().enumerate() {
                let has_entry = columns.next_if_eq(&&offset.wrapping_add(row as u32)).is_some();
                mask |= u8::from(has_entry) << bit;
            }
            masks.set(mask_place(offsets.len(), row, batch * BATCH), mask);
        }
    }
}

#[kernel]
fn place_indices(t: Thread, a: Entries<'_>, starts: &[u32], indices: Cells<u32>) {
    let row = t.global_index();
    if row < a.rows() {
        for (k, &column) in a.columns_of(row).iter().enumerate() {
            indices.set((starts[row / SLICE] as usize + k) * SLICE + row % SLICE, column);
        }
    }
}

impl Layout {
    /// The smaller of the two layouts, for values of `value_bytes`. `None` if the rows are too
    /// uneven, or too few and long, to have a thread each. It waits for the stream.
    pub fn choose(stream: &Stream, pattern: &Pattern, value_bytes: usize) -> Result<Option<Self>> {
        let rows = pattern.rows();
        let mut widths = stream.scratch(rows.div_ceil(SLICE))?;
        measure_slices(stream, widths.len(), pattern.arguments(), write_only(&mut widths))?;
        let widths = stream.to_vec(&widths)?;
        let longest = widths.iter().max().map_or(0, |&width| width as usize);
        let padded = widths.iter().map(|&width| width as usize * SLICE).sum::<usize>();
        if padded > (1 << 18) + pattern.entries() / 4 * 5 || longest > 128.max(rows / 512) {
            return Ok(None);
        }
        let diagonal_bytes = widths.len() * (SLICE * value_bytes + SLICE / BATCH);
        let most = padded * (value_bytes + size_of::<u32>()) / diagonal_bytes.max(1);
        let offsets = first_diagonals(stream, pattern, most + 1)?;
        if (1..=most).contains(&offsets.len()) {
            Self::by_diagonals(stream, pattern, &offsets).map(Some)
        } else {
            Self::as_ellpack(stream, pattern, &widths).map(Some)
        }
    }

    fn by_diagonals(stream: &Stream, pattern: &Pattern, offsets: &[u32]) -> Result<Self> {
        let rows = pattern.rows().next_multiple_of(SLICE);
        let pad = |part: &[u32]| std::array::from_fn(|k| at(part, k, OUTSIDE));
        let batches = stream.buffer_from(offsets.chunks(BATCH).map(pad).collect::<Vec<_>>())?;
        let mut masks = stream.zeros(rows * batches.len())?;
        place_masks(stream, rows, pattern.arguments(), &batches, &mut masks)?;
        Ok(Self {
            places: rows * offsets.len() + REACH,
            starts: stream.zeros(0)?,
            indices: stream.zeros(0)?,
            diagonals: offsets.len() as u32,
            offsets: batches,
            masks,
        })
    }

    fn as_ellpack(stream: &Stream, pattern: &Pattern, widths: &[u32]) -> Result<Self> {
        let mut starts = vec![0];
        widths.iter().for_each(|width| starts.push(starts[starts.len() - 1] + width));
        let places = starts[widths.len()] as usize * SLICE + REACH;
        let starts = stream.buffer_from(starts)?;
        let mut indices = stream.scratch(places)?;
        stream.fill(&mut indices, NONE)?;
        place_indices(stream, pattern.rows(), pattern.arguments(), &starts, &mut indices)?;
        Ok(Self {
            places,
            starts,
            indices,
            diagonals: 0,
            offsets: stream.zeros(0)?,
            masks: stream.zeros(0)?,
        })
    }

    pub fn arguments(&self) -> SlicesOf<'_> {
        let Self { starts, indices, diagonals, offsets, masks, .. } = self;
        SlicesArgs { starts, indices, diagonals: *diagonals, offsets, masks }
    }
}

/// The wrapping offsets of the lowest diagonals that have an entry, `most` of them at most.
fn first_diagonals(stream: &Stream, pattern: &Pattern, most: usize) -> Result<Vec<u32>> {
    let rows = pattern.rows();
    let mut marks = stream.zeros((rows + pattern.columns).div_ceil(32))?;
    mark_diagonals(stream, rows, pattern.arguments(), &mut marks)?;
    let words = (0..).step_by(32).zip(stream.to_vec(&marks)?).filter(|&(_, word)| word != 0);
    let marked = words.flat_map(|(first, word): (usize, u32)| {
        (0..32).filter(move |bit| word >> bit & 1 != 0).map(move |bit| first + bit)
    });
    Ok(marked.take(most).map(|diagonal| diagonal.wrapping_sub(rows) as u32).collect())
}
