//! The primitives, on the CPU.

use core::mem::MaybeUninit;
use core::panic::Location;
use core::sync::atomic::Ordering::{self, Relaxed};
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::atomic::{Update, acquires, releases};
use crate::executor::check::{self, Touch};
use crate::executor::{Local, Wait};
use crate::warp::Source;
use crate::{AtomicNumber, MemoryScope};

#[cold]
#[inline(never)]
#[track_caller]
pub fn fail(message: &str, numbers: [usize; 3]) -> ! {
    panic!("{}", crate::abi::with_numbers(message, numbers))
}

#[inline(always)]
pub unsafe fn global<T>(pointer: *mut T) -> *mut T {
    pointer
}

#[inline(always)]
pub unsafe fn read_wide<T, const N: usize>(from: *const [T; N]) -> [T; N] {
    // SAFETY: the caller promises a valid pointer.
    unsafe { from.read() }
}

#[inline(always)]
pub unsafe fn write_wide<T, const N: usize>(to: *mut [T; N], values: [T; N]) {
    // SAFETY: the caller promises a valid pointer.
    unsafe { to.write(values) }
}

/// Points into the frame of the executor's loop, which outlives the thread's call of the kernel.
#[derive(Clone, Copy)]
pub struct Context(pub(crate) *const Local<'static>);

impl Context {
    #[inline(always)]
    pub(crate) fn local(&self) -> &Local<'_> {
        // SAFETY: a context exists only inside values that the kernel's call cannot outlive.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    pub fn thread_idx(self) -> [u32; 3] {
        self.local().thread
    }

    #[inline(always)]
    pub fn block_idx(self) -> [u32; 3] {
        self.local().block.index
    }

    #[inline(always)]
    pub fn block_dim(self) -> [u32; 3] {
        self.local().block.threads
    }

    #[inline(always)]
    pub fn grid_dim(self) -> [u32; 3] {
        self.local().block.blocks
    }

    #[inline(always)]
    pub fn local_index(self) -> usize {
        self.local().index
    }

    #[inline(always)]
    pub fn owns_just_one(self) -> bool {
        self.local().owns_just_one
    }

    #[inline(always)]
    pub fn owns_at_most_one(self) -> bool {
        self.local().owns_just_one
    }

    #[inline(always)]
    pub fn is_cooperative(self) -> bool {
        self.local().batch.grid.cooperative
    }

    #[inline(always)]
    pub fn global(self, pointer: *mut u8) -> Place {
        Place { pointer, is_shared: false, is_checked: self.local().is_checked }
    }

    #[inline(always)]
    pub fn shared(self, offset: u32) -> SharedPlace {
        self.scratch().add(crate::executor::SHARED_START + offset as usize)
    }

    #[inline(always)]
    pub fn scratch(self) -> Place {
        Place { is_shared: true, ..self.global(self.local().block.memory) }
    }

    #[inline(always)]
    pub fn ticket(self) -> Place {
        self.global(self.local().batch.ticket().as_ptr().cast())
    }

    #[inline(always)]
    #[track_caller]
    pub fn sync_block(self) {
        self.tally(false);
    }

    #[inline(always)]
    #[track_caller]
    pub fn tally(self, vote: bool) -> u32 {
        self.local().wait(if vote { Wait::BlockVote } else { Wait::Block })
    }

    #[inline(always)]
    #[track_caller]
    pub fn sync_warp(self) {
        self.local().wait(Wait::Warp);
    }

    #[inline(always)]
    #[track_caller]
    pub fn sync_grid(self) {
        self.local().wait(Wait::Grid);
    }

    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u32 {
        self.local().wait(if vote { Wait::BallotVote } else { Wait::Ballot })
    }

    #[inline(always)]
    #[track_caller]
    pub fn shuffle(self, word: u32, source: Source) -> u32 {
        let lane = self.local_index() as u32 % 32;
        let (wait, from) = match source {
            Source::Lane(from) => (Wait::ShuffleLane, from),
            Source::Below(distance) => (Wait::ShuffleBelow, lane.wrapping_sub(distance)),
            Source::Above(distance) => (Wait::ShuffleAbove, lane + distance),
            Source::Xor(mask) => (Wait::ShuffleXor, lane ^ mask),
        };
        self.local().shuffle(wait, word, from)
    }

    #[inline(always)]
    pub fn spin(self) {
        self.local().wait(Wait::Spin);
    }

    #[inline(always)]
    pub fn fence(self, order: Ordering, _: MemoryScope) {
        if self.local().is_checked {
            check::synchronise(acquires(order), releases(order));
        }
        core::sync::atomic::fence(order);
    }

    #[inline(always)]
    pub fn is_cancelled(self) -> bool {
        self.local().batch.is_cancelled()
    }
}

pub type SharedPlace = Place;

/// Shared memory is accessed plainly, since the fibers of a block take turns on one thread. Device
/// memory is accessed atomically, always in pieces of its element's alignment.
#[derive(Clone, Copy)]
pub struct Place {
    pointer: *mut u8,
    is_shared: bool,
    is_checked: bool,
}

/// Runs `$body` with `$atomic` and `$word` as the types of `$bytes` bytes, or of eight if more.
macro_rules! by_size {
    ($bytes:expr, |$atomic:ident, $word:ident| $body:expr) => {
        by_size!($bytes, $atomic, $word, $body, 1 AtomicU8 u8, 2 AtomicU16 u16, 4 AtomicU32 u32, _ AtomicU64 u64)
    };
    ($bytes:expr, $atomic:ident, $word:ident, $body:expr, $($size:tt $a:ident $w:ident),*) => {
        match $bytes {$($size => {
            type $atomic = $a;
            type $word = $w;
            $body
        })*}
    };
}

/// The unsafe methods have the contracts of the GPU's.
impl Place {
    #[inline(always)]
    pub fn add(self, bytes: usize) -> Self {
        Self { pointer: self.pointer.wrapping_add(bytes), ..self }
    }

    #[inline(always)]
    pub fn is_shared(self) -> bool {
        self.is_shared
    }

    /// Wide accesses gain nothing here.
    #[inline(always)]
    #[expect(clippy::extra_unused_type_parameters, reason = "the GPU's twin needs it")]
    pub fn if_aligned<E>(self, _: usize) -> Option<Self> {
        None
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut u8 {
        self.pointer
    }

    #[inline(always)]
    pub fn place(self) -> Place {
        self
    }

    #[inline(always)]
    pub fn shared(self) -> SharedPlace {
        self
    }

    #[inline(always)]
    #[track_caller]
    fn touch<E, V>(self, touch: Touch) {
        if self.is_checked {
            check::touch(
                self.pointer,
                size_of::<V>(),
                size_of::<E>(),
                self.is_shared,
                touch,
                Location::caller(),
            );
        }
    }

    #[inline(always)]
    #[track_caller]
    pub unsafe fn load<E, V>(self, _: usize) -> V {
        self.touch::<E, V>(Touch::Read);
        let mut value = MaybeUninit::<V>::uninit();
        // SAFETY: the caller promises the place, and the pieces cover it.
        unsafe {
            if self.is_shared {
                return self.pointer.cast::<V>().read();
            }
            by_size!(align_of::<E>(), |Piece, Word| for index in
                0..size_of::<V>() / size_of::<Word>()
            {
                let word = Piece::from_ptr(self.pointer.cast::<Word>().add(index)).load(Relaxed);
                value.as_mut_ptr().cast::<Word>().add(index).write(word);
            });
            value.assume_init()
        }
    }

    #[inline(always)]
    #[track_caller]
    pub unsafe fn store<E, V>(self, value: V, _: usize) {
        self.touch::<E, V>(Touch::Write);
        // SAFETY: the caller promises the place, and the pieces cover it.
        unsafe {
            if self.is_shared {
                return self.pointer.cast::<V>().write(value);
            }
            by_size!(align_of::<E>(), |Piece, Word| for index in
                0..size_of::<V>() / size_of::<Word>()
            {
                let word = (&raw const value).cast::<Word>().add(index).read();
                Piece::from_ptr(self.pointer.cast::<Word>().add(index)).store(word, Relaxed);
            });
        }
    }

    /// Applies `change`, unless it gives `None`, and gives the old value.
    #[inline(always)]
    #[track_caller]
    unsafe fn modify<T: AtomicNumber>(
        self,
        touch: Touch,
        order: Ordering,
        change: impl Fn(T) -> Option<T>,
    ) -> T {
        self.touch::<T, T>(touch);
        if self.is_checked {
            check::synchronise(acquires(order), releases(order));
        }
        let (write, read) = if order == Relaxed {
            (Relaxed, Relaxed)
        } else {
            (Ordering::SeqCst, Ordering::SeqCst)
        };
        by_size!(size_of::<T>(), |Whole, Word| {
            // SAFETY: the caller promises the place, and these numbers are aligned to their size.
            let atomic = unsafe { Whole::from_ptr(self.pointer.cast()) };
            #[allow(clippy::useless_conversion, reason = "it is of use for the narrower words")]
            let from = |word: Word| T::from_word(u64::from(word));
            let (Ok(old) | Err(old)) =
                atomic.try_update(write, read, |old| Some(change(from(old))?.to_word() as Word));
            from(old)
        })
    }

    #[inline(always)]
    #[track_caller]
    pub unsafe fn load_atomic<T: AtomicNumber>(self, order: Ordering, _: MemoryScope) -> T {
        // SAFETY: the caller promises the place.
        unsafe { self.modify(Touch::AtomicRead, order, |_| None) }
    }

    #[inline(always)]
    #[track_caller]
    pub unsafe fn store_atomic<T: AtomicNumber>(
        self,
        value: T,
        order: Ordering,
        scope: MemoryScope,
    ) {
        // SAFETY: the caller promises the place.
        unsafe { self.update(Update::Swap, value, order, scope) };
    }

    #[inline(always)]
    #[track_caller]
    pub unsafe fn compare_exchange<T: AtomicNumber>(
        self,
        current: T,
        new: T,
        order: Ordering,
        _: MemoryScope,
    ) -> T {
        // SAFETY: the caller promises the place.
        unsafe {
            self.modify(Touch::AtomicUpdate, order, |old: T| {
                (old.to_word() == current.to_word()).then_some(new)
            })
        }
    }

    #[inline(always)]
    #[track_caller]
    pub unsafe fn update<T: AtomicNumber>(
        self,
        update: Update,
        value: T,
        order: Ordering,
        _: MemoryScope,
    ) -> T {
        let touch = if update == Update::Swap { Touch::AtomicWrite } else { Touch::AtomicUpdate };
        // SAFETY: the caller promises the place.
        unsafe { self.modify(touch, order, |old: T| Some(old.updated(update, value))) }
    }
}

/// The GPU's notes to its optimiser, which say nothing here.
pub mod marks {
    pub use core::convert::{identity as axis, identity as size};

    #[inline(always)]
    pub fn is_covered() -> bool {
        false
    }

    #[inline(always)]
    pub fn is_covered_inside() -> bool {
        false
    }

    #[inline(always)]
    pub fn input<T>(_: &[T]) {}
}

// The host never compiles these, so cargo would not rebuild the kernels after an edit to them.
const _: [&str; 6] = [
    include_str!("gpu/atomic.rs"),
    include_str!("gpu/marks.rs"),
    include_str!("gpu/memory.rs"),
    include_str!("gpu/mod.rs"),
    include_str!("gpu/panic.rs"),
    include_str!("gpu/support.rs"),
];
