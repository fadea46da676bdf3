//! An order of the rows in which many can be worked on at once.
//!
//! A row's level is one more than the highest among the rows that it needs. The rows of a level
//! need nothing of each other.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use warplend::Result;
use warplend::prelude::*;

use super::wavefront::{self, run_in_order};
use crate::sparse::Pattern;
use crate::sparse::compressed::{Entries, EntriesOf, group_by};
use crate::sparse::sweep::NONE;
use crate::{dense, invalid};

/// The two triangles of a square pattern.
#[derive(Clone, Copy, Arguments)]
pub struct Triangles<'k> {
    pub entries: Entries<'k>,
    /// Each row's entry on the diagonal.
    pub diagonals: &'k [u32],
}

impl Triangles<'_> {
    #[inline(always)]
    pub fn diagonal(self, row: usize) -> usize {
        self.diagonals[row] as usize
    }

    #[inline(always)]
    pub fn lower(self, row: usize) -> Range<usize> {
        self.entries.of_row(row).start..self.diagonal(row)
    }

    #[inline(always)]
    pub fn upper(self, row: usize) -> Range<usize> {
        self.diagonal(row) + 1..self.entries.of_row(row).end
    }
}

#[derive(Debug)]
pub struct Schedule {
    pub pattern: Pattern,
    diagonals: DeviceBuffer<u32>,
    /// The rows by their level in the lower triangle, and then again by that in the upper one.
    pub order: DeviceBuffer<u32>,
    /// The mean number of rows in a level.
    pub width: usize,
}

/// Lowers `faults` to the first row with no diagonal, and to the first with an entry that has no
/// mirror image.
#[kernel]
fn find_diagonals(
    t: Thread,
    a: Entries<'_>,
    is_symmetric: bool,
    diagonals: Disjoint<u32>,
    faults: Cells<u32>,
) {
    for (row, diagonal) in diagonals.each(t) {
        *diagonal = a.find(row, row).map_or(NONE, |entry| entry as u32);
        if *diagonal == NONE {
            faults.fetch_min(0, row as u32);
        }
        let has_mirror = |&column: &u32| a.find(column as usize, row).is_some();
        if is_symmetric && !a.columns_of(row).iter().all(has_mirror) {
            faults.fetch_min(1, row as u32);
        }
    }
}

/// `levels` has each row's level in the lower triangle, and then in the upper one. It starts as
/// [`NONE`].
#[kernel(max_threads = 128)]
fn find_levels(t: Thread, a: Triangles<'_>, taken: Cells<u64>, levels: Cells<u32>) {
    let rows = a.entries.rows();
    let begin = |task: usize| match task.checked_sub(rows) {
        None => (0, task, a.lower(task), 0),
        Some(from_end) => (rows, rows - 1 - from_end, a.upper(rows - 1 - from_end), 0),
    };
    run_in_order(t, taken, 2 * rows, begin, |(first, row, needed, level)| {
        while needed.start < needed.end {
            match levels.atomic(*first + a.entries.column(needed.start)).load(Relaxed) {
                NONE => return false,
                below => *level = (below + 1).max(*level),
            }
            needed.start += 1;
        }
        levels.atomic(*first + *row).store(*level, Relaxed);
        true
    });
}

impl Schedule {
    /// It waits for the stream.
    pub fn new(stream: &Stream, pattern: Pattern, is_symmetric: bool) -> Result<Self> {
        let rows = pattern.rows();
        let mut diagonals = stream.scratch(rows)?;
        let mut faults = stream.buffer_from(&[NONE; 2])?;
        find_diagonals(
            stream,
            rows,
            pattern.arguments(),
            is_symmetric,
            write_only(&mut diagonals),
            &mut faults,
        )?;
        match stream.to_vec(&faults)?[..] {
            [NONE, NONE] => {}
            [NONE, row] => {
                return Err(invalid(format!(
                    "row {row} (counting from 0) has an entry with no mirror image, so the \
                     matrix is not symmetric: store both triangles, or use `Ilu::new`"
                )));
            }
            ref faults => {
                return Err(invalid(format!(
                    "row {} (counting from 0) has no diagonal entry, and ILU needs one as its \
                     pivot: store a zero there if elimination fills it, or reorder the rows",
                    faults[0]
                )));
            }
        }

        let mut levels = stream.scratch(2 * rows)?;
        stream.fill(&mut levels, NONE)?;
        // In the rows' own order, most threads of a CPU would only wait.
        let width = if stream.device().is_gpu() { rows } else { 1 };
        let shape = wavefront::shape(stream.device(), 2 * rows, width);
        let triangles = TrianglesArgs { entries: pattern.arguments(), diagonals: &diagonals };
        find_levels(stream, shape, triangles, &mut stream.scalar(0)?, &mut levels)?;
        let count = stream.get(&dense::max(stream, &levels)?)? as usize + 1;
        let mut order = stream.scratch(2 * rows)?;
        for first in [0, rows] {
            let sorted =
                group_by(stream, levels.view(first..first + rows), levels.view(..0), count)?;
            stream.copy(&sorted.items, &mut order.view_mut(first..first + rows))?;
        }
        Ok(Self { pattern, diagonals, order, width: rows / count })
    }

    pub fn triangles(&self) -> TrianglesArgs<EntriesOf<'_>, &DeviceBuffer<u32>> {
        TrianglesArgs { entries: self.pattern.arguments(), diagonals: &self.diagonals }
    }

    /// The launch for a pass over the rows in their order.
    pub fn shape(&self, device: &Device) -> Launch {
        /// A task starts this many levels early, so that it has its part of the matrix by its turn.
        const LEVELS_AHEAD: usize = 8;
        wavefront::shape(device, self.order.len(), LEVELS_AHEAD * self.width)
    }
}
