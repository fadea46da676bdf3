//! The form that divides a 3-D array along all three axes.

use super::{Disjoint, Form, Volume};
use crate::sys::marks;
use crate::{Pod, Thread};

impl<T: Pod, F: Form> Disjoint<'_, T, F> {
    /// This thread's positions in a volume with the index of each, in ascending order.
    #[inline(always)]
    pub(super) fn volume_cells(
        &self,
        t: Thread<'_>,
    ) -> impl Iterator<Item = ([usize; 3], usize)> + use<T, F> {
        let (start, step) = (t.global_position(), t.global_extents());
        let (width, height, depth) = (self.width, self.height, self.depth);
        let [mut x, mut y, mut z] = start;
        let stops = marks::is_covered();
        let mut is_done = x >= width || y >= height || z >= depth;
        core::iter::from_fn(
            #[inline(always)]
            move || {
                if is_done {
                    return None;
                }
                let row = z.wrapping_mul(height).wrapping_add(y);
                let cell = ([x, y, z], marks::size(row.wrapping_mul(width).wrapping_add(x)));
                // No side of a volume that has cells reaches 2^63, and no step does.
                x = x.wrapping_add(step[0]);
                if x >= width {
                    (x, y) = (start[0], y.wrapping_add(step[1]));
                    if y >= height {
                        (y, z) = (start[1], z.wrapping_add(step[2]));
                    }
                }
                is_done = stops || z >= depth;
                Some(cell)
            },
        )
    }
}

impl<'k, T: Pod> Disjoint<'k, T, Volume> {
    /// This thread's cells with their `[x, y, z]`, in ascending order of index.
    #[inline(always)]
    pub fn each(self, t: Thread<'_>) -> impl Iterator<Item = ([usize; 3], &'k mut T)> + use<'k, T> {
        self.volume_cells(t).map(
            #[inline(always)]
            // SAFETY: the cell is in bounds, comes once, and comes to no other thread.
            move |(position, index)| (position, unsafe { &mut *self.data.add(index) }),
        )
    }
}
