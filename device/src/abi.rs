//! What a kernel's entry point, the runtime and the compiler agree on.
//!
//! A kernel's parameters are a [`Header`] and then 8-byte words. A buffer is its address, which is
//! aligned and not null even if it is empty, and its length. All shared memory is one block: the
//! static arrays first, then the dynamic ones at offsets that the host chooses.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;

use crate::{Pod, Thread, sys};

pub use crate::fingerprint::{ByValue, Leaf, Unknown, discriminant, extent, fingerprint};
#[cfg(not(target_arch = "nvptx64"))]
pub use crate::guards::{CollectiveGuards, Violation, guard_atomics};

#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu {
    pub use crate::executor::{Batch, Entry, Failure, Grid, Workers, execute, run, words};
}

pub type Word = MaybeUninit<u64>;

#[repr(C)]
pub struct Words<const N: usize>(pub [Word; N]);

impl<const N: usize> Words<N> {
    #[inline(always)]
    pub fn start(&self) -> *const Word {
        self.0.as_ptr()
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    /// The address of the [`LaunchState`].
    pub state: u64,
    /// Tells apart the kernels of a graph, which share a state.
    pub tag: u32,
    pub cancellable: u32,
}

/// Device memory that belongs to one launch while it is in flight.
#[repr(C, align(64))]
pub struct LaunchState {
    /// The first thread to panic sets this, and fills the report.
    pub failed: AtomicU32,
    /// Set ahead of a cancellable launch that is not to start.
    pub skip: AtomicU32,
    /// For a cancellable launch, the address of a `u32` that is not zero once it is cancelled.
    pub token: u64,
    /// The address of the [`Report`], in host memory.
    pub report: u64,
    /// The grid barrier's counter. A launch that does not fail leaves all but its top bit zero.
    pub arrived: AtomicU32,
    /// The blocks of a cooperative launch that have ended. The last one resets it.
    pub ended: AtomicU32,
    /// Lets the blocks of a generated kernel find the last among them, which resets it.
    pub ticket: AtomicU32,
}

/// How a launch went. All zeros mean that it went well.
#[repr(C)]
pub struct Report {
    pub status: AtomicU32,
    /// Not zero if a thread polled the token and found it cancelled.
    pub interrupted: u32,
    pub tag: u32,
    pub line: u32,
    pub column: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub file_len: u32,
    pub message_len: u32,
    /// The `Violation` that a guard found, in place of a file and a message. Otherwise zero.
    pub violation: u32,
    /// What stands for each [`NUMBER`] in the message.
    pub numbers: [usize; 3],
    /// The end of the path.
    pub file: [u8; 176],
    pub message: [u8; 256],
}

impl Report {
    pub const PANICKED: u32 = 1;
    pub const SKIPPED: u32 = 2;
}

/// Marks the place of a number in a panic message. The host formats it, which spares the GPU's
/// registers.
pub const NUMBER: char = '\u{1}';

#[cfg(not(target_arch = "nvptx64"))]
pub fn with_numbers(message: &str, numbers: [usize; 3]) -> String {
    numbers
        .iter()
        .fold(message.to_owned(), |text, number| text.replacen(NUMBER, &number.to_string(), 1))
}

#[cfg(not(target_arch = "nvptx64"))]
#[derive(Clone, Debug, Default)]
pub struct Panic {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub message: String,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

#[cfg(not(target_arch = "nvptx64"))]
impl Report {
    pub fn panic(&self) -> Panic {
        if let Some(violation) = Violation::from_code(self.violation) {
            return Panic {
                file: "<unknown>".to_owned(),
                message: violation.message().to_owned(),
                block: self.block,
                thread: self.thread,
                ..Panic::default()
            };
        }
        let text = |bytes: &[u8], len: u32| {
            String::from_utf8_lossy(&bytes[..bytes.len().min(len as usize)]).into_owned()
        };
        Panic {
            file: text(&self.file, self.file_len),
            line: self.line,
            column: self.column,
            message: with_numbers(&text(&self.message, self.message_len), self.numbers),
            block: self.block,
            thread: self.thread,
        }
    }
}

/// The words that a value takes. It takes at least one, since PTX has no empty parameters.
pub const fn value_words<T>() -> usize {
    if size_of::<T>() == 0 { 1 } else { size_of::<T>().div_ceil(8) }
}

/// # Safety
/// `words` holds a `T`.
#[inline(always)]
pub(crate) unsafe fn read_value<T>(words: *const Word) -> T {
    // SAFETY: the caller promises the value, and words are aligned to 8.
    unsafe {
        if align_of::<T>() <= 8 {
            words.cast::<T>().read()
        } else {
            words.cast::<T>().read_unaligned()
        }
    }
}

/// Reads the next value, and moves `words` past it.
///
/// # Safety
/// `words` holds a `T`.
#[inline(always)]
pub unsafe fn take_value<T>(words: &mut *const Word) -> T {
    // SAFETY: the caller promises the value, and so its words.
    unsafe { read_value(core::mem::replace(words, words.add(const { value_words::<T>() }))) }
}

/// Reads the next parameter, and moves `words` past it.
///
/// # Safety
/// As for [`Param::read`].
#[inline(always)]
pub unsafe fn take<'k, P: Param<'k>>(words: &mut *const Word, frame: &mut Frame<'k>) -> P {
    // SAFETY: the caller promises the parameter, and so its words.
    unsafe { P::read(core::mem::replace(words, words.add(P::WORDS)), frame) }
}

/// Lets generated code state that a field has the type that it expects.
pub fn type_of<T>(_: *const T) -> PhantomData<T> {
    PhantomData
}

/// One thread's state while its parameters are read.
pub struct Frame<'k> {
    pub(crate) context: sys::Context,
    /// Where the next static shared array goes.
    pub(crate) shared_end: u32,
    pub(crate) launch: PhantomData<Thread<'k>>,
}

#[cfg(target_arch = "nvptx64")]
impl Frame<'_> {
    /// `None` if the launch has been cancelled.
    ///
    /// # Safety
    /// Called once, by an entry point with these properties.
    #[inline(always)]
    pub unsafe fn enter(
        header: Header,
        block: Option<[u32; 3]>,
        cooperative: bool,
    ) -> Option<Self> {
        // SAFETY: the runtime passes a live state.
        if unsafe { sys::is_skipped(header) } {
            return None;
        }
        Some(Self {
            context: sys::Context::new(block, cooperative),
            shared_end: 0,
            launch: PhantomData,
        })
    }

    #[inline(always)]
    pub fn leave(self) {
        self.context.leave();
    }
}

/// A parameter that is not a plain value.
///
/// # Safety
/// `read` takes `WORDS` words and `STATIC_SHARED` bytes of shared memory.
pub unsafe trait Param<'k> {
    const WORDS: usize;
    const STATIC_SHARED: usize = 0;
    /// For a type that is written as a struct with a lifetime, it sums up what the host must pass.
    const FINGERPRINT: usize = 0;

    /// # Safety
    /// The host bound a matching argument to `words`, and each thread reads it once.
    unsafe fn read(words: *const Word, frame: &mut Frame<'k>) -> Self;
}

/// # Safety
/// `words` holds the address of a buffer, and then its length.
#[inline(always)]
pub(crate) unsafe fn read_buffer<T>(words: *const Word) -> (*mut T, usize) {
    // SAFETY: the caller promises both words. No allocation is larger than `isize::MAX` bytes.
    unsafe {
        let len = read_value::<usize>(words.add(1));
        core::hint::assert_unchecked(len <= isize::MAX as usize / const { max(size_of::<T>(), 1) });
        (sys::global(read_value::<core::ptr::NonNull<T>>(words).as_ptr()), len)
    }
}

pub const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

// SAFETY: takes nothing.
unsafe impl<'k> Param<'k> for Thread<'k> {
    const WORDS: usize = 0;

    #[inline(always)]
    unsafe fn read(_: *const Word, frame: &mut Frame<'k>) -> Self {
        Self { context: frame.context, launch: PhantomData }
    }
}

// SAFETY: takes an address.
unsafe impl<'k, T: Pod> Param<'k> for &'k T {
    const WORDS: usize = 1;

    #[inline(always)]
    unsafe fn read(words: *const Word, _: &mut Frame<'k>) -> Self {
        // SAFETY: the runtime keeps writers away from an input until the launch has ended.
        unsafe { &*sys::global(read_value(words)) }
    }
}

// SAFETY: takes an address and a length.
unsafe impl<'k, T: Pod> Param<'k> for &'k [T] {
    const WORDS: usize = 2;

    #[inline(always)]
    unsafe fn read(words: *const Word, _: &mut Frame<'k>) -> Self {
        // SAFETY: the runtime keeps writers away from an input until the launch has ended.
        unsafe {
            let (data, len) = read_buffer(words);
            core::slice::from_raw_parts(data, len)
        }
    }
}
