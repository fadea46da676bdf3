//! The forms that divide a matrix along both axes. The z axis of a launch continues its y axis.

use core::marker::PhantomData;

use super::{Disjoint, Form, Grid, Tiles, strided, strided_2d};
use crate::sys::marks;
use crate::thread::Launch;
use crate::{Pod, Thread};

/// This block's place and the number of blocks, down and across.
#[inline(always)]
fn block_axes(t: Thread<'_>) -> [[usize; 2]; 2] {
    let (block, grid) = (t.block_idx(), t.grid_dim());
    [[block.z * grid.y + block.y, grid.z * grid.y], [block.x, grid.x]]
        .map(|[at, count]| [at as usize, count as usize])
}

impl<T: Pod, F: Form> Disjoint<'_, T, F> {
    /// The row and column of each of this thread's cells in a matrix, in ascending order.
    #[inline(always)]
    pub(super) fn grid_cells(&self, t: Thread<'_>) -> impl Iterator<Item = [usize; 2]> + use<T, F> {
        let [down, across] = block_axes(t);
        let thread = t.thread_idx();
        let block = t.block_dim();
        let axis = |[block, blocks]: [usize; 2], thread: u32, threads: u32, end| {
            let [thread, threads] = [thread as usize, threads as usize];
            [marks::size(block * threads + thread), marks::size(blocks * threads), end]
        };
        let rows = axis(down, thread.z * block.y + thread.y, block.z * block.y, self.height);
        strided_2d(rows, axis(across, thread.x, block.x, self.width))
    }
}

impl<'k, T: Pod> Disjoint<'k, T, Grid> {
    /// This thread's cells with their row and column, in ascending order.
    #[inline(always)]
    pub fn each(self, t: Thread<'_>) -> impl Iterator<Item = ([usize; 2], &'k mut T)> + use<'k, T> {
        self.grid_cells(t).map(
            #[inline(always)]
            move |[row, column]| {
                // SAFETY: the cell is in bounds, comes once, and comes to no other thread.
                ([row, column], unsafe { &mut *self.data.add(row * self.width).add(column) })
            },
        )
    }
}

impl<'k, T: Pod, const H: usize, const W: usize> Disjoint<'k, T, Tiles<H, W>> {
    /// This block's tiles with the row and column of the corner of each. All its threads get the
    /// same tiles, so the loop may hold barriers.
    #[inline(always)]
    pub fn tiles(
        self,
        t: Thread<'_>,
    ) -> impl Iterator<Item = ([usize; 2], Tile<'k, T, H, W>)> + use<'k, T, H, W> {
        const {
            assert!(H > 0, "a tile has at least one row");
            assert!(W > 0, "a tile has at least one column");
            assert!(H * W <= 1 << 31, "a tile holds at most 2^31 cells");
        }
        let [[row, rows], [column, columns]] = block_axes(t);
        let (member, members) = (t.local_index(), t.block_size());
        strided_2d([row * H, rows * H, self.height], [column * W, columns * W, self.width]).map(
            #[inline(always)]
            move |[row, column]| {
                // SAFETY: the corner is in bounds.
                let corner = unsafe { self.data.add(row * self.width).add(column) };
                let room = [self.height - row, self.width - column];
                (
                    [row, column],
                    Tile { corner, width: self.width, room, member, members, launch: PhantomData },
                )
            },
        )
    }
}

/// A tile of a matrix, whose cells are dealt out row by row to the threads of one block.
pub struct Tile<'k, T, const H: usize, const W: usize> {
    corner: *mut T,
    width: usize,
    /// The rows and columns of the matrix from the corner on.
    room: [usize; 2],
    member: usize,
    members: usize,
    launch: Launch<'k>,
}

impl<T: Pod, const H: usize, const W: usize> Tile<'_, T, H, W> {
    /// This thread's cells with their row and column in the tile. Cells past the matrix's edge are
    /// left out.
    #[inline(always)]
    pub fn each(&mut self) -> impl Iterator<Item = ([usize; 2], &mut T)> {
        strided(self.member, self.members, H * W, marks::is_covered_inside()).filter_map(
            #[inline(always)]
            |cell| {
                let [row, column] = [cell / W, cell % W];
                let is_inside = row < self.room[0] && column < self.room[1];
                is_inside.then(|| {
                    // SAFETY: the cell is in bounds, comes once, and comes to no other thread.
                    ([row, column], unsafe { &mut *self.corner.add(row * self.width).add(column) })
                })
            },
        )
    }
}
