//! Memory that many threads may write: what `Cells` and `Shared` have in common.
//!
//! No reference into it ever exists, so a race can only give a wrong number.

use core::marker::PhantomData;

use crate::sys::{self, Place};
use crate::thread::Launch;
use crate::{Atomic, AtomicNumber, Pod};

#[derive(Clone, Copy)]
pub(crate) struct Span<'k, T> {
    pub place: Place,
    pub len: usize,
    marker: PhantomData<(*mut T, Launch<'k>)>,
}

impl<'k, T: Pod> Span<'k, T> {
    /// # Safety
    /// `place` is aligned and holds `len` elements, to which no reference exists during `'k`.
    #[inline(always)]
    pub unsafe fn new(place: Place, len: usize) -> Self {
        Self { place, len, marker: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    fn element(self, index: usize) -> Place {
        if index >= self.len {
            sys::fail(
                "index out of bounds: the len is \u{1} but the index is \u{1}",
                [self.len, index, 0],
            );
        }
        self.place.add(index.wrapping_mul(size_of::<T>()))
    }

    #[inline(always)]
    #[track_caller]
    pub fn slice(self, start: usize, len: usize) -> Self {
        if len > self.len || start > self.len.wrapping_sub(len) {
            sys::fail(
                "\u{1} elements from index \u{1} are out of bounds: the len is \u{1}",
                [len, start, self.len],
            );
        }
        Self { place: self.place.add(start.wrapping_mul(size_of::<T>())), len, marker: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        // SAFETY: `element` is in bounds and aligned.
        unsafe { self.element(index).load::<T, T>(align_of::<T>()) }
    }

    #[inline(always)]
    #[track_caller]
    pub fn set(self, index: usize, value: T) {
        // SAFETY: `element` is in bounds and aligned.
        unsafe { self.element(index).store::<T, T>(value, align_of::<T>()) }
    }

    #[inline(always)]
    #[track_caller]
    pub fn get_chunk<const N: usize>(self, start: usize) -> [T; N] {
        let place = self.slice(start, N).place;
        let wide = const { crate::chunk::width::<T, N>() };
        // SAFETY: the chunk is in bounds, and as aligned as stated.
        unsafe {
            match place.if_aligned::<T>(wide) {
                Some(place) => place.load::<T, _>(wide),
                None => place.load::<T, _>(align_of::<T>()),
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn set_chunk<const N: usize>(self, start: usize, values: [T; N]) {
        let place = self.slice(start, N).place;
        let wide = const { crate::chunk::width::<T, N>() };
        // SAFETY: the chunk is in bounds, and as aligned as stated.
        unsafe {
            match place.if_aligned::<T>(wide) {
                Some(place) => place.store::<T, _>(values, wide),
                None => place.store::<T, _>(values, align_of::<T>()),
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn atomic(self, index: usize) -> Atomic<'k, T>
    where
        T: AtomicNumber,
    {
        // SAFETY: `element` is in bounds, and these numbers are aligned to their size.
        unsafe { Atomic::new(self.element(index)) }
    }
}

macro_rules! relaxed_updates {
    ($bound:ident: $($name:ident $doc:literal)*) => {$(
        #[doc = concat!("Atomically ", $doc, ", with relaxed ordering. Gives the old value.")]
        #[inline(always)]
        #[track_caller]
        pub fn $name(self, index: usize, value: T) -> T
        where
            T: $crate::$bound,
        {
            self.atomic(index).$name(value, core::sync::atomic::Ordering::Relaxed)
        }
    )*};
}

/// The public methods of a type that has `fn span(self) -> Span<'k, T>`.
macro_rules! span_methods {
    () => {
        /// The number of elements.
        #[inline(always)]
        pub fn len(self) -> usize {
            self.span().len
        }

        /// Whether there are no elements.
        #[inline(always)]
        pub fn is_empty(self) -> bool {
            self.len() == 0
        }

        /// Reads an element. Like every method here, it panics if the index is out of bounds.
        #[inline(always)]
        #[track_caller]
        pub fn get(self, index: usize) -> T {
            self.span().get(index)
        }

        /// Writes an element.
        #[inline(always)]
        #[track_caller]
        pub fn set(self, index: usize, value: T) {
            self.span().set(index, value)
        }

        /// Reads `M` consecutive elements, 16 bytes at a time where they are so aligned.
        #[inline(always)]
        #[track_caller]
        pub fn get_chunk<const M: usize>(self, start: usize) -> [T; M] {
            self.span().get_chunk(start)
        }

        /// Writes `M` consecutive elements, 16 bytes at a time where they are so aligned.
        #[inline(always)]
        #[track_caller]
        pub fn set_chunk<const M: usize>(self, start: usize, values: [T; M]) {
            self.span().set_chunk(start, values)
        }

        /// An element as an atomic, for operations with an ordering and a scope.
        #[inline(always)]
        #[track_caller]
        pub fn atomic(self, index: usize) -> $crate::Atomic<'k, T>
        where
            T: $crate::AtomicNumber,
        {
            self.span().atomic(index)
        }

        $crate::span::relaxed_updates!(AtomicNumber:
            fetch_add "adds to an element"
            fetch_sub "subtracts from an element"
            fetch_min "lowers an element to `value`"
            fetch_max "raises an element to `value`"
            swap "replaces an element"
        );
        $crate::span::relaxed_updates!(AtomicInteger:
            fetch_and "applies `&` to an element"
            fetch_or "applies `|` to an element"
            fetch_xor "applies `^` to an element"
        );
    };
}

pub(crate) use {relaxed_updates, span_methods};
