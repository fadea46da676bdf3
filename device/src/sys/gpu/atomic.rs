//! Atomics, as relaxed instructions between fences. LLVM's own lose their ordering.

use core::arch::asm;
use core::sync::atomic::Ordering;

use super::memory::{Place, access};
use crate::atomic::{Class, Update, acquires, releases};
use crate::{AtomicNumber, MemoryScope};

#[inline(always)]
pub fn fence(order: Ordering, scope: MemoryScope) {
    // SAFETY: only a fence.
    unsafe {
        match (order, scope) {
            (Ordering::SeqCst, MemoryScope::Block) => asm!("fence.sc.cta;", options(nostack)),
            (Ordering::SeqCst, MemoryScope::Device) => asm!("fence.sc.gpu;", options(nostack)),
            (Ordering::SeqCst, MemoryScope::System) => asm!("fence.sc.sys;", options(nostack)),
            (_, MemoryScope::Block) => asm!("fence.acq_rel.cta;", options(nostack)),
            (_, MemoryScope::Device) => asm!("fence.acq_rel.gpu;", options(nostack)),
            (_, MemoryScope::System) => asm!("fence.acq_rel.sys;", options(nostack)),
        }
    }
}

#[inline(always)]
fn ordered<R>(order: Ordering, scope: MemoryScope, relaxed: impl FnOnce() -> R) -> R {
    if releases(order) {
        fence(order, scope);
    }
    let result = relaxed();
    if acquires(order) {
        fence(Ordering::Acquire, scope);
    }
    result
}

macro_rules! scoped {
    ($place:expr, $scope:expr, $name:literal, $($rest:tt)*) => {
        match $scope {
            MemoryScope::Block => access!($place, concat!($name, ".relaxed.cta"), $($rest)*),
            MemoryScope::Device => access!($place, concat!($name, ".relaxed.gpu"), $($rest)*),
            MemoryScope::System => access!($place, concat!($name, ".relaxed.sys"), $($rest)*),
        }
    };
}

/// An instruction with a result, on a `T` of either width. `$kind` lacks that width.
macro_rules! sized {
    ($place:expr, $scope:expr, $name:literal, $kind:literal, $tail:literal $(, $operand:expr)*) => {
        T::from_word(if size_of::<T>() == 4 {
            let old: u32;
            scoped!($place, $scope, $name, concat!($kind, "32 {}, [{at}]", $tail), out(reg32) old $(, in(reg32) $operand.to_word() as u32)*);
            old.into()
        } else {
            let old: u64;
            scoped!($place, $scope, $name, concat!($kind, "64 {}, [{at}]", $tail), out(reg64) old $(, in(reg64) $operand.to_word())*);
            old
        })
    };
}

/// Each method needs a place that holds a `T`.
impl Place {
    #[inline(always)]
    pub unsafe fn load_atomic<T: AtomicNumber>(self, order: Ordering, scope: MemoryScope) -> T {
        // SAFETY: the caller promises the place.
        ordered(
            order,
            scope,
            #[inline(always)]
            || unsafe { sized!(self, scope, "ld", ".b", ";") },
        )
    }

    #[inline(always)]
    pub unsafe fn store_atomic<T: AtomicNumber>(
        self,
        value: T,
        order: Ordering,
        scope: MemoryScope,
    ) {
        // SAFETY: the caller promises the place.
        ordered(
            order,
            scope,
            #[inline(always)]
            || unsafe {
                match size_of::<T>() {
                    4 => {
                        scoped!(self, scope, "st", ".b32 [{at}], {};", in(reg32) value.to_word() as u32)
                    }
                    _ => scoped!(self, scope, "st", ".b64 [{at}], {};", in(reg64) value.to_word()),
                }
            },
        )
    }

    #[inline(always)]
    pub unsafe fn compare_exchange<T: AtomicNumber>(
        self,
        current: T,
        new: T,
        order: Ordering,
        scope: MemoryScope,
    ) -> T {
        // SAFETY: the caller promises the place.
        ordered(
            order,
            scope,
            #[inline(always)]
            || unsafe { sized!(self, scope, "atom", ".cas.b", ", {}, {};", current, new) },
        )
    }

    #[inline(always)]
    pub unsafe fn update<T: AtomicNumber>(
        self,
        update: Update,
        value: T,
        order: Ordering,
        scope: MemoryScope,
    ) -> T {
        macro_rules! atom {
            ($kind:literal) => {
                sized!(self, scope, "atom", $kind, ", {};", value)
            };
        }
        // SAFETY: the caller promises the place.
        ordered(
            order,
            scope,
            #[inline(always)]
            || unsafe {
                match (update, T::CLASS) {
                    (Update::Add, Class::Float) => atom!(".add.f"),
                    (Update::Add, _) => atom!(".add.u"),
                    (Update::Min, Class::Unsigned) => atom!(".min.u"),
                    (Update::Min, Class::Signed) => atom!(".min.s"),
                    (Update::Max, Class::Unsigned) => atom!(".max.u"),
                    (Update::Max, Class::Signed) => atom!(".max.s"),
                    (Update::And, _) => atom!(".and.b"),
                    (Update::Or, _) => atom!(".or.b"),
                    (Update::Xor, _) => atom!(".xor.b"),
                    (Update::Swap, _) => atom!(".exch.b"),
                    (Update::Min | Update::Max, Class::Float) => {
                        self.update_in_a_loop(update, value, scope)
                    }
                }
            },
        )
    }

    #[inline(always)]
    unsafe fn update_in_a_loop<T: AtomicNumber>(
        self,
        update: Update,
        value: T,
        scope: MemoryScope,
    ) -> T {
        // SAFETY: the caller promises the place.
        unsafe {
            let mut seen: T = self.load_atomic(Ordering::Relaxed, scope);
            loop {
                let old = self.compare_exchange(
                    seen,
                    seen.updated(update, value),
                    Ordering::Relaxed,
                    scope,
                );
                if old.to_word() == seen.to_word() {
                    return old;
                }
                seen = old;
            }
        }
    }
}
