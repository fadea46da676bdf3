//! Loads and stores that name their address space.

use core::arch::asm;
use core::mem::MaybeUninit;

/// An address in shared memory. Its offset from a base aligned to 16 or more is kept too, so that
/// the compiler can work out its alignment.
#[derive(Clone, Copy)]
pub struct SharedPlace {
    address: u32,
    offset: u32,
}

macro_rules! address_of {
    ($variable:literal) => {{
        let address;
        // SAFETY: takes the address of a variable that the compiler declares.
        unsafe { asm!(concat!("mov.u32 {}, ", $variable, ";"), out(reg32) address, options(pure, nomem, nostack)) };
        address
    }};
}

impl SharedPlace {
    #[inline(always)]
    pub(super) fn in_block(offset: u32) -> Self {
        Self { address: u32::wrapping_add(address_of!("__warplend_shared"), offset), offset }
    }

    #[inline(always)]
    pub(super) fn scratch() -> Self {
        const _: () =
            assert!(crate::block::SCRATCH_BYTES == 1040, "the compiler declares this size");
        Self { address: address_of!("__warplend_scratch"), offset: 0 }
    }

    #[inline(always)]
    pub fn place(self) -> Place {
        Place::Shared(self)
    }

    #[inline(always)]
    pub fn address(self) -> u32 {
        self.address
    }
}

/// The variant is always a constant once the kernel is inlined.
#[derive(Clone, Copy)]
pub enum Place {
    Global(*mut u8),
    Shared(SharedPlace),
}

/// One instruction on a place, which is its operand `{at}`. Shared memory is never referenced, so
/// to the compiler it is not memory.
macro_rules! access {
    ($place:expr, $head:expr, $tail:expr, $($operands:tt)*) => {
        match $place {
            Place::Global(pointer) => asm!(concat!($head, ".global", $tail), $($operands)*, at = in(reg64) pointer, options(nostack)),
            Place::Shared(place) => asm!(concat!($head, ".shared", $tail), $($operands)*, at = in(reg32) place.address(), options(nomem, nostack)),
        }
    };
}
pub(super) use access;

impl Place {
    #[inline(always)]
    pub fn add(self, bytes: usize) -> Self {
        match self {
            Self::Global(pointer) => Self::Global(pointer.wrapping_add(bytes)),
            Self::Shared(place) => Self::Shared(SharedPlace {
                address: place.address.wrapping_add(bytes as u32),
                offset: place.offset.wrapping_add(bytes as u32),
            }),
        }
    }

    #[inline(always)]
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Shared(_))
    }

    #[inline(always)]
    pub fn is_aligned(self, alignment: usize) -> bool {
        match self {
            Self::Global(pointer) => pointer.addr().is_multiple_of(alignment),
            Self::Shared(place) => place.offset.is_multiple_of(alignment as u32),
        }
    }

    /// This place of an `E`, if it is aligned for a wider access.
    ///
    /// ptxas may turn the test into a predicate on that access. The address is rounded down, so
    /// that the instruction holds no misaligned one even when its predicate is false.
    #[inline(always)]
    pub fn if_aligned<E>(self, alignment: usize) -> Option<Self> {
        let is_aligned = self.is_aligned(alignment);
        if alignment <= align_of::<E>() {
            return Some(self);
        } else if core::intrinsics::is_val_statically_known(is_aligned) {
            return is_aligned.then_some(self);
        }
        let mut rounded = self;
        let mask = alignment.min(16).wrapping_neg();
        // SAFETY: arithmetic on an address. LLVM would remove a mask that it could see.
        unsafe {
            match &mut rounded {
                Self::Global(pointer) => {
                    asm!("and.b64 {0}, {0}, {1};", inout(reg64) *pointer, in(reg64) mask, options(pure, nomem, nostack))
                }
                Self::Shared(place) => {
                    asm!("and.b32 {0}, {0}, {1};", inout(reg32) place.address, in(reg32) mask as u32, options(pure, nomem, nostack))
                }
            }
        }
        is_aligned.then_some(rounded)
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut u8 {
        let Self::Global(pointer) = self else { unreachable!() };
        pointer
    }

    #[inline(always)]
    pub fn shared(self) -> SharedPlace {
        let Self::Shared(place) = self else { unreachable!() };
        place
    }

    /// Reads a `V`, which is one or more elements `E`.
    ///
    /// # Safety
    /// The place holds a `V`. `alignment` divides its address and size. Any bytes make a `V`.
    #[inline(always)]
    pub unsafe fn load<E, V>(self, alignment: usize) -> V {
        let mut value = MaybeUninit::<V>::uninit();
        let piece = alignment.min(16);
        for index in 0..size_of::<V>() / piece {
            // SAFETY: the piece lies inside the place and the value.
            unsafe {
                let (from, to) =
                    (self.add(index * piece), value.as_mut_ptr().byte_add(index * piece));
                macro_rules! piece {
                    ($type:ty, $tail:literal, $($name:ident $register:ident $wide:ty),+) => {{
                        $(let $name: $wide;)+
                        access!(from, "ld", $tail, $(out($register) $name),+);
                        $(let $name = $name as $type;)+
                        let mut to = to.cast::<$type>();
                        $(to.write_unaligned($name); to = to.add(1);)+
                        let _ = to;
                    }};
                }
                match piece {
                    1 => piece!(u8, ".u8 {}, [{at}];", a reg16 u16),
                    2 => piece!(u16, ".b16 {}, [{at}];", a reg16 u16),
                    4 => piece!(u32, ".b32 {}, [{at}];", a reg32 u32),
                    8 if align_of::<E>() < 8 => {
                        piece!(u32, ".v2.b32 {{{}, {}}}, [{at}];", a reg32 u32, b reg32 u32)
                    }
                    8 => piece!(u64, ".b64 {}, [{at}];", a reg64 u64),
                    _ if align_of::<E>() == 8 => {
                        piece!(u64, ".v2.b64 {{{}, {}}}, [{at}];", a reg64 u64, b reg64 u64)
                    }
                    _ => {
                        piece!(u32, ".v4.b32 {{{}, {}, {}, {}}}, [{at}];", a reg32 u32, b reg32 u32, c reg32 u32, d reg32 u32)
                    }
                }
            }
        }
        // SAFETY: every byte was written.
        unsafe { value.assume_init() }
    }

    /// # Safety
    /// As for [`load`](Self::load), and a `V` has no padding.
    #[inline(always)]
    pub unsafe fn store<E, V>(self, value: V, alignment: usize) {
        let piece = alignment.min(16);
        for index in 0..size_of::<V>() / piece {
            // SAFETY: the piece lies inside the place and the value.
            unsafe {
                let (from, to) =
                    ((&raw const value).byte_add(index * piece), self.add(index * piece));
                macro_rules! piece {
                    ($type:ty, $tail:literal, $register:ident $wide:ty, $($part:literal)+) => {
                        access!(to, "st", $tail, $(in($register) <$wide>::from(from.cast::<$type>().add($part).read_unaligned())),+)
                    };
                }
                match piece {
                    1 => piece!(u8, ".u8 [{at}], {};", reg16 u16, 0),
                    2 => piece!(u16, ".b16 [{at}], {};", reg16 u16, 0),
                    4 => piece!(u32, ".b32 [{at}], {};", reg32 u32, 0),
                    8 if align_of::<E>() < 8 => {
                        piece!(u32, ".v2.b32 [{at}], {{{}, {}}};", reg32 u32, 0 1)
                    }
                    8 => piece!(u64, ".b64 [{at}], {};", reg64 u64, 0),
                    _ if align_of::<E>() == 8 => {
                        piece!(u64, ".v2.b64 [{at}], {{{}, {}}};", reg64 u64, 0 1)
                    }
                    _ => piece!(u32, ".v4.b32 [{at}], {{{}, {}, {}, {}}};", reg32 u32, 0 1 2 3),
                }
            }
        }
    }
}

/// Tells LLVM that a pointer leads to device memory, which spares it generic loads.
///
/// # Safety
/// It does, or nothing is accessed through it.
#[inline(always)]
pub unsafe fn global<T>(pointer: *mut T) -> *mut T {
    // SAFETY: the caller promises it. LLVM uses the fact only to choose instructions.
    unsafe { core::hint::assert_unchecked(super::is_global(pointer.cast())) };
    super::marks::global(pointer);
    pointer
}

/// LLVM splits a wide access to an array, but not to a vector.
#[repr(simd)]
struct Vector<T, const N: usize>([T; N]);

/// Copies `N` elements in the widest pieces, which are aligned at one end only.
macro_rules! copy_wide {
    ($read:ident $from:expr, $write:ident $to:expr) => {{
        macro_rules! pieces {
            ($piece:ty) => {
                for index in 0..size_of::<[T; N]>() / size_of::<$piece>() {
                    $to.cast::<$piece>().add(index).$write($from.cast::<$piece>().add(index).$read());
                }
            };
        }
        match const { crate::chunk::width::<T, N>() } {
            1 => pieces!(u8),
            2 => pieces!(u16),
            4 => pieces!(u32),
            8 if align_of::<T>() < 8 => pieces!(Vector<u32, 2>),
            8 => pieces!(u64),
            _ if align_of::<T>() == 8 => pieces!(Vector<u64, 2>),
            _ => pieces!(Vector<u32, 4>),
        }
    }};
}

/// # Safety
/// `from` is valid, and aligned to the chunk's width. `T` is `Pod`.
#[inline(always)]
pub unsafe fn read_wide<T, const N: usize>(from: *const [T; N]) -> [T; N] {
    let mut values = MaybeUninit::<[T; N]>::uninit();
    // SAFETY: the pieces cover the chunk.
    unsafe {
        copy_wide!(read from, write_unaligned values.as_mut_ptr());
        values.assume_init()
    }
}

/// # Safety
/// As for [`read_wide`].
#[inline(always)]
pub unsafe fn write_wide<T, const N: usize>(to: *mut [T; N], values: [T; N]) {
    // SAFETY: the pieces cover the chunk.
    unsafe { copy_wide!(read_unaligned values.as_ptr(), write to) }
}
