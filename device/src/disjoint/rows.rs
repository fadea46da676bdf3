//! The forms that give whole rows to a block or a warp.

use core::marker::PhantomData;

use super::{Disjoint, Form, Rows, WarpRows, strided};
use crate::sys::marks;
use crate::thread::Launch;
use crate::{Pod, Thread};

/// A row of a matrix, whose elements are dealt out to the threads of one block or warp.
pub struct Row<'k, T> {
    data: *mut T,
    width: usize,
    member: usize,
    members: usize,
    launch: Launch<'k>,
}

impl<T: Pod> Row<'_, T> {
    /// This thread's elements with their columns, in ascending order.
    #[inline(always)]
    pub fn each(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        self.columns().map(
            #[inline(always)]
            // SAFETY: the column is in bounds, comes once, and comes to no other thread.
            |column| (column, unsafe { &mut *self.data.add(column) }),
        )
    }

    /// The columns of this thread's elements, for a pass over another matrix.
    #[inline(always)]
    pub fn columns(&self) -> impl Iterator<Item = usize> + use<T> {
        strided(self.member, self.members, self.width, marks::is_covered_inside())
    }
}

impl<'k, T: Pod, F: Form> Disjoint<'k, T, F> {
    /// Deals the rows out to groups, which are blocks or warps, and each row to a group's members.
    /// Each argument is an index and a count.
    #[inline(always)]
    fn deal(
        self,
        [group, groups]: [usize; 2],
        [member, members]: [usize; 2],
    ) -> impl Iterator<Item = (usize, Row<'k, T>)> {
        strided(group, groups, self.height, marks::is_covered()).map(
            #[inline(always)]
            move |row| {
                // SAFETY: the row is in bounds.
                let data = unsafe { self.data.add(row.wrapping_mul(self.width)) };
                (row, Row { data, width: self.width, member, members, launch: PhantomData })
            },
        )
    }
}

impl<'k, T: Pod> Disjoint<'k, T, Rows> {
    /// This block's rows with their indices. All its threads get the same rows, so the loop may
    /// hold barriers.
    #[inline(always)]
    pub fn rows(self, t: Thread<'_>) -> impl Iterator<Item = (usize, Row<'k, T>)> + use<'k, T> {
        self.deal([t.block_index(), t.block_count()], [t.local_index(), t.block_size()])
    }
}

impl<'k, T: Pod> Disjoint<'k, T, WarpRows> {
    /// This warp's rows with their indices. All its lanes get the same rows, so the loop may hold
    /// warp operations.
    #[inline(always)]
    pub fn rows(self, t: Thread<'_>) -> impl Iterator<Item = (usize, Row<'k, T>)> + use<'k, T> {
        let warp = t.block_index() * t.warp_count() + t.warp_index();
        let lanes = (t.block_size() - t.warp_index() * Thread::WARP_SIZE).min(Thread::WARP_SIZE);
        self.deal([warp, t.block_count() * t.warp_count()], [t.lane(), lanes])
    }
}
