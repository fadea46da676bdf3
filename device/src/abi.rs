//! What a kernel's entry point, the runtime and the compiler agree on.
//!
//! A kernel's parameters are a [`Header`] and then 8-byte words. A buffer is its address, which is
//! aligned and not null even if it is empty, and its length. All shared memory is one block: the
//! static arrays first, then the dynamic ones at offsets that the host chooses.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::{Pod, Thread, sys};

pub use crate::fingerprint::{ByValue, Leaf, Unknown, discriminant, extent, fingerprint};
#[cfg(not(target_arch = "nvptx64"))]
pub use crate::guards::{CollectiveGuards, Violation, guard_atomics};
pub use crate::open::{Bundled, Captured, Open, require_send};
#[cfg(not(target_arch = "nvptx64"))]
pub use crate::report::{Panic, TEXT, original_place, parse_place, unescaped};
#[cfg(not(target_arch = "nvptx64"))]
pub use crate::variants::{Coverage, Division, Facts, SMALL, Start, Variant, Variants, pack};

#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu {
    pub use crate::executor::{
        Batch, Entry, Failure, Grid, MOST_WORDS, Staggered, Workers, execute, run, run_counted,
        words,
    };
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
    /// Lets the blocks of a reduction find the last among them, which resets it. A generated kernel
    /// uses only the low half.
    pub ticket: AtomicU64,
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
    /// The numbers under which the PTX lists a constant message and its place. Otherwise zero.
    pub texts: [u32; 2],
    /// What stands for each [`NUMBER`] in the message.
    pub numbers: [usize; 3],
    /// The source file's path, or as much of its end as fits.
    pub file: [u8; 168],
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

/// An argument whose type is written as `usize`. The runtime notes whether all of those are small.
///
/// # Safety
/// The host bound it as a size.
#[inline(always)]
pub unsafe fn size<T>(value: T) -> T {
    // The name can be a user's, for another type.
    #[cfg(target_arch = "nvptx64")]
    if const { crate::__private::is_same_text(core::intrinsics::type_name::<T>(), "usize") } {
        use core::mem::transmute_copy;
        // SAFETY: the two types are one.
        return unsafe { transmute_copy(&sys::marks::size(transmute_copy(&value))) };
    }
    value
}

/// What a launch can make a constant: a number that fills the low bytes of a word.
#[diagnostic::on_unimplemented(
    message = "a parameter of type `{Self}` cannot be made a constant",
    note = "`constants(..)` takes integers of up to 64 bits, `f32`, `f64` and `bool`"
)]
pub trait Constant: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! constants {
    ($($($type:ty),+: |$value:ident| $to:expr, |$word:ident| $from:expr;)*) => {$($(
        impl Constant for $type {
            #[inline(always)]
            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }

            #[inline(always)]
            fn from_word($word: u64) -> Self {
                $from
            }
        }
    )+)*};
}

constants! {
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize: |value| value as _, |word| word as _;
    f32, f64: |value| value.to_bits() as _, |word| Self::from_bits(word as _);
    bool: |value| value.into(), |word| word as u8 != 0;
}

/// With a constant's number after it, this names the PTX register that holds the constant's word.
pub const CONSTANT_REGISTER: &str = "%warplend_constant_";

#[cfg(target_arch = "nvptx64")]
pub use sys::marks::constant;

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
    pub(crate) has_reduction: bool,
    launch: PhantomData<Thread<'k>>,
}

impl<'k> Frame<'k> {
    #[inline(always)]
    pub(crate) fn new(context: sys::Context) -> Self {
        Self { context, shared_end: 0, has_reduction: false, launch: PhantomData }
    }

    /// # Safety
    /// Called once, by an entry point with these properties.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub unsafe fn enter(block: Option<[u32; 3]>, cooperative: bool) -> Self {
        Self::new(sys::Context::new(block, cooperative))
    }

    #[inline(always)]
    pub(crate) fn thread(&self) -> Thread<'k> {
        Thread { context: self.context, launch: PhantomData }
    }

    #[inline(always)]
    pub fn leave(self) {
        if self.has_reduction {
            crate::reduction::leave(self.thread());
        }
        #[cfg(target_arch = "nvptx64")]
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
        let len = sys::marks::size(read_value(words.add(1)));
        core::hint::assert_unchecked(len <= isize::MAX as usize / const { max(size_of::<T>(), 1) });
        // Null is the `None` of an iterator over the buffer, which LLVM would otherwise test for.
        core::hint::assert_unchecked(read_value::<usize>(words) != 0);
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
        frame.thread()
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
        let slice = unsafe {
            let (data, len) = read_buffer(words);
            core::slice::from_raw_parts(data, len)
        };
        sys::marks::input(slice);
        slice
    }
}
