//! Device memory that any thread may write.

use crate::Pod;
use crate::abi::{Frame, Param, Word, read_buffer};
use crate::span::{Span, span_methods};

/// A buffer whose elements any thread may read and write, by value.
///
/// The host passes a `&mut` buffer or scalar. Threads that use one element must be ordered by a
/// barrier or use atomics. A race can give a wrong number, but cannot corrupt memory.
#[derive(Clone, Copy)]
pub struct Cells<'k, T: Pod>(Span<'k, T>);

impl<'k, T: Pod> Cells<'k, T> {
    #[inline(always)]
    pub(crate) fn span(self) -> Span<'k, T> {
        self.0
    }

    span_methods!();

    /// The `len` elements from `start` on.
    #[inline(always)]
    #[track_caller]
    pub fn slice(self, start: usize, len: usize) -> Self {
        Self(self.0.slice(start, len))
    }

    /// The address of the first element, for inline PTX and raw access.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.0.place.pointer().cast()
    }
}

// SAFETY: takes an address and a length.
unsafe impl<'k, T: Pod> Param<'k> for Cells<'k, T> {
    const WORDS: usize = 2;

    #[inline(always)]
    unsafe fn read(words: *const Word, frame: &mut Frame<'k>) -> Self {
        // SAFETY: the host lent the buffer exclusively to this parameter.
        unsafe {
            let (data, len) = read_buffer::<T>(words);
            Self(Span::new(frame.context.global(data.cast()), len))
        }
    }
}
