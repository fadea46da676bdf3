//! The forms that divide a buffer as one line of elements.

use super::{Disjoint, Each, Form, Wide, strided};
use crate::sys::marks;
use crate::thread::Launch;
use crate::{Pod, SliceExt, Thread, chunk};

impl<T: Pod, F: Form> Disjoint<'_, T, F> {
    /// This thread's indices in a line, or in each plane of lines, in ascending order.
    #[inline(always)]
    pub(super) fn line_indices(&self, t: Thread<'_>) -> impl Iterator<Item = usize> + use<T, F> {
        let first = t.global_index();
        let just_one = t.context.owns_just_one();
        // SAFETY: the runtime has compared this thread's index with the line's length.
        unsafe { core::hint::assert_unchecked(!just_one | (first < self.width)) };
        // Where the launch allows, this loop goes away, so the CPU's loop over threads vectorises.
        strided(first, t.global_size(), self.width, t.context.owns_at_most_one())
    }
}

impl<'k, T: Pod> Disjoint<'k, T, Each> {
    /// This thread's elements with their indices, in ascending order.
    ///
    /// Two buffers of equal length give the same indices, so they zip.
    #[inline(always)]
    pub fn each(self, t: Thread<'_>) -> impl Iterator<Item = (usize, &'k mut T)> + use<'k, T> {
        self.line_indices(t).map(
            #[inline(always)]
            // SAFETY: the index is in bounds, comes once, and comes to no other thread.
            move |index| (index, unsafe { &mut *self.data.add(index) }),
        )
    }

    /// As [`each`](Self::each), but all threads of a block take the same number of turns, so the
    /// loop may hold a barrier. A turn past the end gives `None`.
    #[inline(always)]
    pub fn each_uniform(
        self,
        t: Thread<'_>,
    ) -> impl Iterator<Item = (usize, Option<&'k mut T>)> + use<'k, T> {
        let local = t.local_index();
        let first = marks::size(t.block_index().wrapping_mul(t.block_size()));
        strided(first, t.global_size(), self.len, marks::is_covered()).map(
            #[inline(always)]
            move |first| {
                let index = first.wrapping_add(local);
                // SAFETY: these are the indices of `each`.
                (index, (index < self.len).then(|| unsafe { &mut *self.data.add(index) }))
            },
        )
    }
}

impl<'k, T: Pod, const N: usize> Disjoint<'k, T, Wide<N>> {
    /// This thread's chunks with the index of the first element of each, in ascending order.
    ///
    /// A launch of `len.div_ceil(N)` threads gives each one chunk.
    #[inline(always)]
    pub fn each(
        self,
        t: Thread<'_>,
    ) -> impl Iterator<Item = (usize, Chunk<'k, T, N>)> + use<'k, T, N> {
        const { assert!(N > 0, "a chunk holds at least one element") };
        let (whole_chunks, rest) = (self.len / N, self.len % N);
        strided(t.global_index(), t.global_size(), self.len.div_ceil(N), marks::is_covered()).map(
            #[inline(always)]
            move |chunk| {
                let start = chunk.wrapping_mul(N);
                // Counting the elements that are left would give the loop a second counter.
                let len = if chunk < whole_chunks { N } else { rest };
                // SAFETY: the chunk is in bounds, comes once, and comes to no other thread.
                let elements =
                    unsafe { core::slice::from_raw_parts_mut(self.data.add(start), len) };
                (start, Chunk { elements, launch: Launch::default() })
            },
        )
    }
}

/// `N` consecutive elements that one thread owns. The last chunk of a buffer may be short.
pub struct Chunk<'k, T, const N: usize> {
    elements: &'k mut [T],
    launch: Launch<'k>,
}

impl<T: Pod, const N: usize> Chunk<'_, T, N> {
    /// Reads the elements. A short chunk is padded with zeros.
    #[inline(always)]
    pub fn get(&self) -> [T; N] {
        self.elements.chunk(0)
    }

    /// Writes the elements. A short chunk ignores the values that it has no room for.
    #[inline(always)]
    pub fn set(&mut self, values: [T; N]) {
        chunk::write(self.elements, values);
    }

    /// The elements, one by one.
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        let Self { elements, launch: _ } = self;
        elements
    }
}
