//! Memory that the threads of one block share.

use core::marker::PhantomData;

use crate::Pod;
use crate::abi::{Frame, Param, Word, read_value};
use crate::span::{Span, span_methods};
use crate::sys;
use crate::thread::Launch;

/// The alignment of the block of shared memory, and so the most that an element can have.
const BLOCK_ALIGNMENT: usize = 128;

/// An array in shared memory, used like [`Cells`](crate::Cells). Each block has its own.
///
/// Shared memory is a small, fast memory on the GPU's chip, which lasts as long as the block.
/// Choose it to pass data between the threads of a block, or to keep data that they read many
/// times. Put a [`sync_block`](crate::Thread::sync_block) between one thread's write and another's
/// read.
///
/// The host passes nothing for a `Shared<[T; N]>`, and a length for a `Shared<[T]>`. The contents
/// are unspecified until they are written. A launch that needs more than a block can have fails
/// with `ErrorKind::InvalidInput`.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel(block = 4)]
/// fn reverse_each_block(t: Thread, x: Disjoint<u32>, copy: Shared<[u32; 4]>) {
///     // Unlike `each`, this gives every thread of a block a turn, so all reach the barriers.
///     for (_, x) in x.each_uniform(t) {
///         copy.set(t.local_index(), x.as_deref().copied().unwrap_or(0));
///         t.sync_block();
///         if let Some(x) = x {
///             *x = copy.get(3 - t.local_index());
///         }
///         t.sync_block();
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = [1, 2, 3, 4, 5, 6, 7, 8];
/// reverse_each_block(&stream, x.len(), &mut x)?.wait()?;
/// assert_eq!(x, [4, 3, 2, 1, 8, 7, 6, 5]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Panics
///
/// Each method that takes an index, a range or the sides of a matrix panics if that is out of
/// bounds.
///
/// # Cost
///
/// Each call is a bounds check, unless the compiler can prove it, and a load or a store that is
/// much faster than one in device memory.
///
/// The memory has 32 *banks*, which hold consecutive 4-byte words in rotation. Lanes of a warp that
/// use different words of one bank take turns, so a stride of 32 words is the slowest. Also, the
/// more shared memory a block takes, the fewer blocks the GPU runs at once.
pub struct Shared<'k, A: ?Sized> {
    place: sys::SharedPlace,
    len: u32,
    marker: PhantomData<(*mut A, Launch<'k>)>,
}

impl<A: ?Sized> Clone for Shared<'_, A> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized> Copy for Shared<'_, A> {}

macro_rules! view_methods {
    () => {
        /// The `len` elements from `start` on.
        #[inline(always)]
        #[track_caller]
        pub fn slice(self, start: usize, len: usize) -> Shared<'k, [T]> {
            Shared {
                place: self.span().slice(start, len).place.shared(),
                len: len as u32,
                marker: PhantomData,
            }
        }

        /// The first `rows * columns` elements as a row-major matrix.
        #[inline(always)]
        #[track_caller]
        pub fn as_2d(self, rows: usize, columns: usize) -> Shared2d<'k, T> {
            Shared2d { elements: self.slice(0, rows.saturating_mul(columns)), rows, columns }
        }
    };
}

impl<'k, T: Pod, const N: usize> Shared<'k, [T; N]> {
    #[inline(always)]
    fn span(self) -> Span<'k, T> {
        // SAFETY: `read` set the array aside.
        unsafe { Span::new(self.place.place(), N) }
    }

    span_methods!();
    view_methods!();

    /// The whole array, for helpers that take any length.
    #[inline(always)]
    pub fn as_slice(self) -> Shared<'k, [T]> {
        self.slice(0, N)
    }
}

impl<'k, T: Pod> Shared<'k, [T]> {
    #[inline(always)]
    pub(crate) fn span(self) -> Span<'k, T> {
        // SAFETY: the host set the array aside, or it is a checked part of one.
        unsafe { Span::new(self.place.place(), self.len as usize) }
    }

    span_methods!();
    view_methods!();
}

/// A row-major matrix in shared memory.
///
/// It is a view that spares you the arithmetic on indices, and no parameter of a kernel. Get one
/// from [`Shared::as_2d`] or [`Arena::view_2d`]. The rules of [`Shared`] apply to it.
///
/// # Examples
///
/// [`Tiles`](crate::Tiles) shows a whole kernel with its launch. This is a function for a kernel to
/// call, in which a block of 32 by 32 threads swaps values across its diagonal:
///
/// ```
/// use warplend::prelude::*;
///
/// fn mirror(t: Thread, own: f32, memory: Shared<[f32; 32 * 33]>) -> f32 {
///     let matrix = memory.as_2d(32, 33);
///     let (row, column) = (t.thread_idx().y as usize, t.thread_idx().x as usize);
///     matrix.set(row, column, own);
///     t.sync_block();
///     matrix.get(column, row)
/// }
/// ```
///
/// # Panics
///
/// [`get`](Self::get), [`set`](Self::set) and [`row`](Self::row) panic if an index is out of
/// bounds.
///
/// # Cost
///
/// An access checks both indices, and is otherwise one of [`Shared`]'s. With rows of 32 words, a
/// whole column lies in one bank, and a warp reads it one element at a time. A spare column, as
/// above, spreads it over all banks.
#[derive(Clone, Copy)]
pub struct Shared2d<'k, T: Pod> {
    elements: Shared<'k, [T]>,
    rows: usize,
    columns: usize,
}

impl<'k, T: Pod> Shared2d<'k, T> {
    /// The number of rows.
    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline(always)]
    pub fn columns(self) -> usize {
        self.columns
    }

    /// One row. Panics if it is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn row(self, row: usize) -> Shared<'k, [T]> {
        if row >= self.rows {
            sys::fail(
                "row out of bounds: there are \u{1} rows but the index is \u{1}",
                [self.rows, row, 0],
            );
        }
        let offset = row.wrapping_mul(self.columns).wrapping_mul(size_of::<T>());
        Shared {
            place: self.elements.place.place().add(offset).shared(),
            len: self.columns as u32,
            marker: PhantomData,
        }
    }

    /// Reads an element. Panics if either index is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, row: usize, column: usize) -> T {
        self.row(row).get(column)
    }

    /// Writes an element. Panics if either index is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, row: usize, column: usize, value: T) {
        self.row(row).set(column, value);
    }
}

/// An untyped block of shared memory, aligned to 128 bytes. The host passes its size in bytes.
///
/// Its views are [`Shared`] arrays of any type, and may overlap. Choose it when the phases of a
/// kernel should reuse the same space, with a barrier between them. Otherwise a `Shared` parameter
/// for each array is simpler.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel(block = 4)]
/// fn reverse_both(t: Thread, ids: Cells<u32>, masses: Cells<f64>, arena: Arena) {
///     fn reverse<T: Pod>(t: Thread, x: Cells<T>, arena: Arena) {
///         let copy = arena.view::<T>(0, 4);
///         copy.set(t.local_index(), x.get(t.local_index()));
///         t.sync_block();
///         x.set(t.local_index(), copy.get(3 - t.local_index()));
///         // After this, the bytes are free for another view.
///         t.sync_block();
///     }
///     reverse(t, ids, arena);
///     reverse(t, masses, arena);
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut ids = [1, 2, 3, 4];
/// let mut masses = [0.1, 0.2, 0.3, 0.4];
/// reverse_both(&stream, 4, &mut ids, &mut masses, size_of::<[f64; 4]>())?.wait()?;
/// assert_eq!(ids, [4, 3, 2, 1]);
/// assert_eq!(masses, [0.4, 0.3, 0.2, 0.1]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Panics
///
/// [`view`](Self::view) and [`view_2d`](Self::view_2d) panic if the view does not fit into the
/// arena, or if its offset is not a multiple of the element's alignment.
///
/// # Cost
///
/// Making a view takes those two checks, and copies nothing. Using it costs what [`Shared`] does.
#[derive(Clone, Copy)]
pub struct Arena<'k>(Shared<'k, [u8]>);

impl<'k> Arena<'k> {
    /// The size in bytes.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether the size is zero.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// `len` elements, from `byte_offset` on. Panics if they are out of bounds or misaligned.
    #[inline(always)]
    #[track_caller]
    pub fn view<T: Pod>(self, byte_offset: usize, len: usize) -> Shared<'k, [T]> {
        const { check_element::<T>() };
        let bytes = len.saturating_mul(size_of::<T>());
        if byte_offset.saturating_add(bytes) > self.len() {
            sys::fail(
                "a view of \u{1} bytes at offset \u{1} is out of bounds: the arena has \u{1}",
                [bytes, byte_offset, self.len()],
            );
        }
        if !byte_offset.is_multiple_of(align_of::<T>()) {
            sys::fail(
                "a view at offset \u{1} is misaligned: its elements need a multiple of \u{1}",
                [byte_offset, align_of::<T>(), 0],
            );
        }
        Shared {
            place: self.0.place.place().add(byte_offset).shared(),
            len: len as u32,
            marker: PhantomData,
        }
    }

    /// A row-major matrix, from `byte_offset` on. Panics as [`view`](Self::view) does.
    #[inline(always)]
    #[track_caller]
    pub fn view_2d<T: Pod>(
        self,
        byte_offset: usize,
        rows: usize,
        columns: usize,
    ) -> Shared2d<'k, T> {
        self.view(byte_offset, rows.saturating_mul(columns)).as_2d(rows, columns)
    }
}

const fn check_element<T>() {
    assert!(
        align_of::<T>() <= BLOCK_ALIGNMENT,
        "an element of shared memory can be aligned to at most 128 bytes"
    );
    assert!(size_of::<T>() > 0, "an element of shared memory cannot be empty");
}

// SAFETY: takes `STATIC_SHARED` bytes, which leave room for its alignment.
unsafe impl<'k, T: Pod, const N: usize> Param<'k> for Shared<'k, [T; N]> {
    const WORDS: usize = 0;
    const STATIC_SHARED: usize = {
        check_element::<T>();
        size_of::<[T; N]>().next_multiple_of(16) + align_of::<T>().saturating_sub(16)
    };

    #[inline(always)]
    unsafe fn read(_: *const Word, frame: &mut Frame<'k>) -> Self {
        let offset = frame.shared_end.next_multiple_of(align_of::<T>() as u32);
        frame.shared_end += Self::STATIC_SHARED as u32;
        Self { place: frame.context.shared(offset), len: N as u32, marker: PhantomData }
    }
}

// SAFETY: takes an offset and a length.
unsafe impl<'k, T: Pod> Param<'k> for Shared<'k, [T]> {
    const WORDS: usize = 2;

    #[inline(always)]
    unsafe fn read(words: *const Word, frame: &mut Frame<'k>) -> Self {
        const { check_element::<T>() };
        // SAFETY: the host passes both words, and has checked that they fit the device.
        let [offset, len] = unsafe { read_value::<[usize; 2]>(words) };
        // The mask only tells the compiler what the host has ensured.
        Self {
            place: frame.context.shared(offset as u32 & !15),
            len: len as u32,
            marker: PhantomData,
        }
    }
}

// SAFETY: as for an array of bytes, which the host aligns to `BLOCK_ALIGNMENT`.
unsafe impl<'k> Param<'k> for Arena<'k> {
    const WORDS: usize = 2;

    #[inline(always)]
    unsafe fn read(words: *const Word, frame: &mut Frame<'k>) -> Self {
        // SAFETY: the same words.
        Self(unsafe { Shared::read(words, frame) })
    }
}
