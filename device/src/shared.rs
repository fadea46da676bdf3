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
/// The host passes nothing for a `Shared<[T; N]>`, and a length for a `Shared<[T]>`. The contents
/// are unspecified until they are written.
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
/// Its views may overlap, so that the phases of a kernel reuse the space.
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
