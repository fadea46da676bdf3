//! Atomic operations, with orderings and scopes.

use core::marker::PhantomData;
use core::sync::atomic::Ordering;

use crate::Pod;
use crate::sys::Place;
use crate::thread::Launch;

/// The threads for which an operation is atomic and ordered. A narrower scope is faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryScope {
    /// The threads of this block.
    Block,
    /// All threads on this device.
    Device,
    /// Also the host and other devices.
    System,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Swap,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
}

pub trait Sealed: Pod {
    const CLASS: Class;
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
    fn negated(self) -> Self;
    fn updated(self, update: Update, operand: Self) -> Self;
}

/// The types with atomic operations: integers and floats of 32 and 64 bits.
pub trait AtomicNumber: Sealed {}

/// The types with bitwise atomic operations.
pub trait AtomicInteger: AtomicNumber {}

macro_rules! number {
    ($type:ident, $bits:ident, $class:ident, $add:expr, $negate:expr) => {
        impl AtomicNumber for $type {}

        impl Sealed for $type {
            const CLASS: Class = Class::$class;

            #[inline(always)]
            fn to_word(self) -> u64 {
                $bits::from_ne_bytes(self.to_ne_bytes()).into()
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_ne_bytes((word as $bits).to_ne_bytes())
            }

            #[inline(always)]
            fn negated(self) -> Self {
                $negate(self)
            }

            #[inline(always)]
            fn updated(self, update: Update, operand: Self) -> Self {
                match update {
                    Update::Add => $add(self, operand),
                    Update::Min => self.min(operand),
                    Update::Max => self.max(operand),
                    Update::And => Self::from_word(self.to_word() & operand.to_word()),
                    Update::Or => Self::from_word(self.to_word() | operand.to_word()),
                    Update::Xor => Self::from_word(self.to_word() ^ operand.to_word()),
                    Update::Swap => operand,
                }
            }
        }
    };
    ($($type:ident $bits:ident $class:ident),*) => {$(
        number!($type, $bits, $class, Self::wrapping_add, Self::wrapping_neg);
        impl AtomicInteger for $type {}
    )*};
}

number!(u32 u32 Unsigned, i32 u32 Signed, u64 u64 Unsigned, i64 u64 Signed, usize u64 Unsigned);
number!(f32, u32, Float, core::ops::Add::add, core::ops::Neg::neg);
number!(f64, u64, Float, core::ops::Add::add, core::ops::Neg::neg);

/// One element of [`Cells`](crate::Cells) or [`Shared`](crate::Shared) memory, used atomically.
///
/// Their method `atomic(index)` gives it. For a plain counter, their own `fetch_add` is enough.
/// Choose this type for [`compare_exchange`](Self::compare_exchange), or for an ordering that shows
/// one thread's other writes to another. A loop that waits for another thread must call
/// [`Thread::spin`](crate::Thread::spin).
///
/// Orderings mean what they do in `core`, but only among the threads of the [`scope`](Self::scope).
/// Integers wrap around. On the GPU, adding `f32`s in device memory treats subnormal numbers as
/// zero.
///
/// # Examples
///
/// Each thread puts its key into the first free slot of a hash set, in which zero marks a free
/// slot.
///
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn insert(t: Thread, keys: &[u32], slots: Cells<u32>) {
///     use core::sync::atomic::Ordering::Relaxed;
///
///     let Some(&key) = keys.get(t.global_index()) else { return };
///     for probe in 0..slots.len() {
///         let slot = slots.atomic((key as usize + probe) % slots.len());
///         match slot.compare_exchange(0, key, Relaxed) {
///             Err(other) if other != key => continue,
///             _ => return,
///         }
///     }
///     panic!("the set is full");
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let mut slots = [0; 4];
/// insert(&stream, 4, &[5, 9, 5, 2], &mut slots)?.wait()?;
/// slots.sort();
/// assert_eq!(slots, [0, 2, 5, 9]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Panics
///
/// `atomic(index)` panics if the index is out of bounds. No method of this type panics, whatever
/// the ordering.
///
/// # Cost
///
/// On the GPU a `Relaxed` operation is one instruction, but for `fetch_min` and `fetch_max` of
/// floats, which are loops of `compare_exchange`. An ordering that releases adds a fence before it,
/// and one that acquires a fence after it. Fences are slow, and more so in a wider scope. Updates
/// of one element by many threads take turns.
#[derive(Clone, Copy)]
pub struct Atomic<'k, T> {
    place: Place,
    scope: MemoryScope,
    marker: PhantomData<(*mut T, Launch<'k>)>,
}

macro_rules! updates {
    ($($name:ident $update:ident $doc:literal)*) => {$(
        #[doc = concat!($doc, ". Gives the old value.")]
        #[inline(always)]
        #[track_caller]
        pub fn $name(self, value: T, order: Ordering) -> T {
            // SAFETY: `new` was promised the place.
            unsafe { self.place.update(Update::$update, value, order, self.scope) }
        }
    )*};
}

impl<T: AtomicNumber> Atomic<'_, T> {
    /// # Safety
    /// `place` holds a `T`, to which no reference exists.
    #[inline(always)]
    pub(crate) unsafe fn new(place: Place) -> Self {
        let scope = if place.is_shared() { MemoryScope::Block } else { MemoryScope::Device };
        Self { place, scope, marker: PhantomData }
    }

    /// Sets the scope. It starts as the device for `Cells`, and as the block for `Shared`.
    #[inline(always)]
    #[must_use]
    pub fn scope(self, scope: MemoryScope) -> Self {
        Self { scope, ..self }
    }

    /// Reads the value.
    #[inline(always)]
    #[track_caller]
    pub fn load(self, order: Ordering) -> T {
        // SAFETY: `new` was promised the place.
        unsafe { self.place.load_atomic(order, self.scope) }
    }

    /// Writes the value.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, value: T, order: Ordering) {
        // SAFETY: `new` was promised the place.
        unsafe { self.place.store_atomic(value, order, self.scope) }
    }

    updates! {
        fetch_add Add "Adds `value`"
        fetch_min Min "Lowers it to `value`"
        fetch_max Max "Raises it to `value`"
        swap Swap "Replaces it with `value`"
    }

    /// Subtracts `value`. Gives the old value.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_sub(self, value: T, order: Ordering) -> T {
        self.fetch_add(value.negated(), order)
    }

    /// Writes `new` if the value has the bits of `current`. Gives the old value, as `Ok` if so.
    ///
    /// # Errors
    ///
    /// The value that it found, if that has other bits than `current`. Nothing is written then.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(self, current: T, new: T, order: Ordering) -> Result<T, T> {
        // SAFETY: `new` was promised the place.
        let old = unsafe { self.place.compare_exchange(current, new, order, self.scope) };
        if old.to_word() == current.to_word() { Ok(old) } else { Err(old) }
    }
}

impl<T: AtomicInteger> Atomic<'_, T> {
    updates! {
        fetch_and And "Applies `&`"
        fetch_or Or "Applies `|`"
        fetch_xor Xor "Applies `^`"
    }
}

#[inline(always)]
pub(crate) fn acquires(order: Ordering) -> bool {
    !matches!(order, Ordering::Relaxed | Ordering::Release)
}

#[inline(always)]
pub(crate) fn releases(order: Ordering) -> bool {
    !matches!(order, Ordering::Relaxed | Ordering::Acquire)
}
