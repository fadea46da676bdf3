//! Device memory that any thread may write.

use crate::Pod;
use crate::abi::{Frame, Param, Word, read_buffer};
use crate::span::{Span, span_methods};

/// A buffer whose elements any thread may read and write, by value.
///
/// Choose it when the data decides where a thread writes, as in a histogram. If each element has
/// one writer that is known beforehand, [`Disjoint`](crate::Disjoint) is simpler and cannot race.
///
/// As with a slice of `Cell`s, there are no references to the elements, and so no `cells[i]`. Use
/// [`get`](Self::get), [`set`](Self::set), or an atomic method such as
/// [`fetch_add`](Self::fetch_add).
///
/// The host passes a `&mut` buffer or scalar. Threads that use one element must be ordered by a
/// barrier or use atomics, unless they all only read it. A race can give a wrong number, but cannot
/// corrupt memory. On the CPU, `WARPLEND_CHECK=1` reports races.
///
/// # Examples
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn histogram(t: Thread, x: &[u8], counts: Cells<u32>) {
///     if let Some(&x) = x.get(t.global_index()) {
///         counts.fetch_add(usize::from(x), 1);
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let x = [2, 0, 2, 2, 1];
/// let mut counts = [0; 3];
/// histogram(&stream, x.len(), &x, &mut counts)?.wait()?;
/// assert_eq!(counts, [1, 1, 3]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Panics
///
/// Each method that takes an index or a range panics if that is out of bounds.
///
/// # Cost
///
/// Each call is a bounds check and an access to device memory, so keep a value in a variable rather
/// than `get` it twice. Accesses are fastest when neighbouring threads use neighbouring elements.
///
/// Atomic updates of one element take turns. If many threads update a few elements, combine their
/// values first, in [`Shared`](crate::Shared) memory or with
/// [`Thread::block_reduce`](crate::Thread::block_reduce).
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
