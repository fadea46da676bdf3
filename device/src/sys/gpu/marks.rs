//! Notes to the compiler's optimiser, which replaces each with what it knows of the launch.
//!
//! As they stand they are right for any launch, so a kernel also runs without the optimiser.

use core::arch::asm;

/// A length, a `usize` argument, or an index or a count of the launch's threads or blocks.
#[inline(always)]
pub fn size(value: usize) -> usize {
    let same;
    // SAFETY: copies a register.
    unsafe {
        asm!("mov.b64 {}, {}; // warplend: size", out(reg64) same, in(reg64) value, options(pure, nomem, nostack))
    };
    same
}

/// A position along y or z that the kernel asks for, so its launches are likely to have that axis.
#[inline(always)]
pub fn axis(value: u32) -> u32 {
    if core::intrinsics::is_val_statically_known(value) {
        return value;
    }
    let same;
    // SAFETY: copies a register.
    unsafe {
        asm!("mov.b32 {}, {}; // warplend: axis", out(reg32) same, in(reg32) value, options(pure, nomem, nostack))
    };
    same
}

macro_rules! fact {
    ($name:literal) => {{
        let holds: u32;
        // SAFETY: only a constant.
        unsafe {
            asm!(concat!("mov.b32 {}, 0; // warplend: ", $name), out(reg32) holds, options(pure, nomem, nostack))
        };
        holds != 0
    }};
}

/// Whether a loop over a `Disjoint` takes at most one turn.
#[inline(always)]
pub fn is_covered() -> bool {
    fact!("covered")
}

/// Whether a loop over one row or tile takes at most one turn.
#[inline(always)]
pub fn is_covered_inside() -> bool {
    fact!("inside")
}

/// Says that a pointer leads to device memory.
#[inline(always)]
pub fn global<T>(pointer: *mut T) {
    // SAFETY: only a comment.
    unsafe { asm!("// warplend: global {}", in(reg64) pointer, options(nomem, nostack)) };
}

/// Says that all of a slice can be read, at any time.
#[inline(always)]
pub fn input<T>(slice: &[T]) {
    // SAFETY: only a comment.
    unsafe {
        asm!("// warplend: input {} {}", in(reg64) slice.as_ptr(), in(reg64) size_of_val(slice), options(nomem, nostack))
    };
}

/// The word of a parameter that the launch may have made a constant. The kernel's start sets it.
#[inline(always)]
pub fn constant<const NUMBER: usize>() -> u64 {
    let word;
    // SAFETY: copies a register.
    unsafe {
        asm!("mov.b64 {}, %warplend_constant_{};", out(reg64) word, const NUMBER, options(nomem, nostack))
    };
    word
}
