//! The form for a structure of arrays.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use super::{Disjoint, Each, Grid, Planes, Volume};
use crate::chunk::each_index;
use crate::thread::Launch;
use crate::{Pod, Thread, sys};

impl<'k, T: Pod, const N: usize> Disjoint<'k, T, Planes<N, Each>> {
    /// This thread's sites with their indices in a plane, in ascending order.
    ///
    /// They are the indices that a `Disjoint<T>` of one plane's length gives, so the two zip.
    #[inline(always)]
    pub fn each(
        self,
        t: Thread<'_>,
    ) -> impl Iterator<Item = (usize, Site<'k, T, N>)> + use<'k, T, N> {
        self.line_indices(t).map(
            #[inline(always)]
            // SAFETY: the index lies in a plane, comes once, and comes to no other thread.
            move |index| (index, unsafe { Site::new(self.data, self.len, index) }),
        )
    }
}

impl<'k, T: Pod, const N: usize> Disjoint<'k, T, Planes<N, Grid>> {
    /// This thread's sites with their row and column, in ascending order.
    #[inline(always)]
    pub fn each(
        self,
        t: Thread<'_>,
    ) -> impl Iterator<Item = ([usize; 2], Site<'k, T, N>)> + use<'k, T, N> {
        self.grid_cells(t).map(
            #[inline(always)]
            move |[row, column]| {
                let index = row * self.width + column;
                // SAFETY: the cell lies in a plane, comes once, and comes to no other thread.
                ([row, column], unsafe { Site::new(self.data, self.len, index) })
            },
        )
    }
}

impl<'k, T: Pod, const N: usize> Disjoint<'k, T, Planes<N, Volume>> {
    /// This thread's sites with their `[x, y, z]`, in ascending order of index.
    #[inline(always)]
    pub fn each(
        self,
        t: Thread<'_>,
    ) -> impl Iterator<Item = ([usize; 3], Site<'k, T, N>)> + use<'k, T, N> {
        self.volume_cells(t).map(
            #[inline(always)]
            // SAFETY: the cell lies in a plane, comes once, and comes to no other thread.
            move |(position, index)| (position, unsafe { Site::new(self.data, self.len, index) }),
        )
    }
}

/// The elements at one place in each of `N` planes, which one thread owns. `site[q]` is that of
/// plane `q`.
pub struct Site<'k, T, const N: usize> {
    first: *mut T,
    plane_len: usize,
    launch: Launch<'k>,
}

impl<T: Pod, const N: usize> Site<'_, T, N> {
    /// # Safety
    /// `data` has `len` elements in `N` planes, and nothing else uses element `index` of any.
    #[inline(always)]
    unsafe fn new(data: *mut T, len: usize, index: usize) -> Self {
        // SAFETY: the caller promises the element.
        Self { first: unsafe { data.add(index) }, plane_len: len / N, launch: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    fn element(&self, plane: usize) -> *mut T {
        if plane >= N {
            sys::fail(
                "plane out of bounds: there are \u{1} planes but the index is \u{1}",
                [N, plane, 0],
            );
        }
        // SAFETY: the buffer has this plane.
        unsafe { self.first.add(plane.wrapping_mul(self.plane_len)) }
    }

    /// Reads the element of each plane.
    #[inline(always)]
    pub fn get(&self) -> [T; N] {
        let mut values = [T::zeroed(); N];
        each_index::<N>(
            #[inline(always)]
            |plane| values[plane] = self[plane],
        );
        values
    }

    /// Writes the element of each plane.
    #[inline(always)]
    pub fn set(&mut self, values: [T; N]) {
        each_index::<N>(
            #[inline(always)]
            |plane| self[plane] = values[plane],
        );
    }
}

impl<T: Pod, const N: usize> Index<usize> for Site<'_, T, N> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, plane: usize) -> &T {
        // SAFETY: the site owns the element.
        unsafe { &*self.element(plane) }
    }
}

impl<T: Pod, const N: usize> IndexMut<usize> for Site<'_, T, N> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, plane: usize) -> &mut T {
        // SAFETY: the site owns the element, and is borrowed exclusively.
        unsafe { &mut *self.element(plane) }
    }
}
