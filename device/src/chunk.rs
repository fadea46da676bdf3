//! Wide access to consecutive elements.

use crate::{Pod, sys};

/// The widest access, up to 16 bytes, into which `N` elements divide.
pub(crate) const fn width<T, const N: usize>() -> usize {
    crate::abi::max(1 << (size_of::<[T; N]>() | 16).trailing_zeros(), align_of::<T>())
}

#[inline(always)]
fn is_wide<T, const N: usize>(data: &[T], start: usize) -> bool {
    let address = data.as_ptr().wrapping_add(start).addr();
    (data.len() >= N)
        & (start <= data.len().wrapping_sub(N))
        & address.is_multiple_of(const { width::<T, N>() })
}

/// Calls `body` for each index below `N`. The first 16 are unrolled, since a loop would move the
/// chunk from registers to the stack, also on the wide path.
#[inline(always)]
pub(crate) fn each_index<const N: usize>(mut body: impl FnMut(usize)) {
    crate::unroll!(16, |index| if index < N {
        body(index);
    });
    (16..N).for_each(body);
}

/// Writes the `values` that fall inside `data`.
#[inline(always)]
pub(crate) fn write<T: Pod, const N: usize>(data: &mut [T], values: [T; N]) {
    if is_wide::<T, N>(data, 0) {
        // SAFETY: the chunk is in bounds and aligned.
        return unsafe { sys::write_wide(data.as_mut_ptr().cast(), values) };
    }
    each_index::<N>(
        #[inline(always)]
        |index| {
            if let Some(element) = data.get_mut(index) {
                *element = values[index];
            }
        },
    );
}

mod sealed {
    pub trait Sealed {}
    impl<T> Sealed for [T] {}
}

/// Wide reads from a slice.
///
/// The GPU can load 16 bytes with one instruction, which helps a kernel that does little but move
/// memory. These methods read an input in that way, as [`Wide`](crate::Wide) does for an output.
/// They never panic: elements past the end are padded.
///
/// # Examples
///
/// `Wide` shows them in a kernel. They work on the host too:
///
/// ```
/// use warplend::prelude::*;
///
/// let x = [1, 2, 3, 4, 5, 6];
/// assert_eq!(x.chunk::<4>(0), [1, 2, 3, 4]);
/// assert_eq!(x.chunk::<4>(4), [5, 6, 0, 0]);
/// assert_eq!(x.chunk_or::<4>(4, i32::MAX), [5, 6, i32::MAX, i32::MAX]);
/// ```
///
/// # Cost
///
/// A call tests the chunk's bounds and alignment, and then takes one load for every 16 bytes. A
/// chunk whose size is no multiple of 16 takes narrower loads. One that is unaligned or passes the
/// end is read element by element.
pub trait SliceExt<T>: sealed::Sealed {
    /// The `N` elements from `start` on, with zeros for those past the end.
    ///
    /// They are read 16 bytes at a time where they are so aligned, as they are in a whole buffer
    /// if `start` is a multiple of `N`.
    fn chunk<const N: usize>(&self, start: usize) -> [T; N];

    /// As [`chunk`](Self::chunk), with `padding` for the elements past the end.
    fn chunk_or<const N: usize>(&self, start: usize, padding: T) -> [T; N];
}

impl<T: Pod> SliceExt<T> for [T] {
    #[inline(always)]
    fn chunk<const N: usize>(&self, start: usize) -> [T; N] {
        // SAFETY: zeros make a `Pod`.
        self.chunk_or(start, unsafe { core::mem::zeroed() })
    }

    #[inline(always)]
    fn chunk_or<const N: usize>(&self, start: usize, padding: T) -> [T; N] {
        if is_wide::<T, N>(self, start) {
            // SAFETY: the chunk is in bounds and aligned.
            return unsafe { sys::read_wide(self.as_ptr().add(start).cast()) };
        }
        let rest = self.get(start..).unwrap_or_default();
        let mut values = [padding; N];
        each_index::<N>(
            #[inline(always)]
            |index| {
                if let Some(element) = rest.get(index) {
                    values[index] = *element;
                }
            },
        );
        values
    }
}
