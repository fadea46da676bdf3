//! Unchecked addresses in shared memory.

use core::marker::PhantomData;

use crate::thread::Launch;
use crate::{Pod, Shared};

/// An address in shared memory, as the hardware's own instructions take it.
pub struct SharedPtr<'k, T> {
    place: crate::sys::SharedPlace,
    marker: PhantomData<(*mut T, Launch<'k>)>,
}

impl<T> Clone for SharedPtr<'_, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SharedPtr<'_, T> {}

impl<'k, T: Pod> From<Shared<'k, [T]>> for SharedPtr<'k, T> {
    #[inline(always)]
    fn from(array: Shared<'k, [T]>) -> Self {
        Self { place: array.span().place.shared(), marker: PhantomData }
    }
}

impl<'k, T> SharedPtr<'k, T> {
    /// The address `count` elements further on.
    #[inline(always)]
    #[must_use]
    pub fn offset(self, count: usize) -> Self {
        Self { place: self.place.place().add(count.wrapping_mul(size_of::<T>())).shared(), ..self }
    }

    /// The same address, for another type.
    #[inline(always)]
    pub fn cast<U>(self) -> SharedPtr<'k, U> {
        SharedPtr { place: self.place, marker: PhantomData }
    }

    /// The first address from here on that is a multiple of `bytes`, a power of two.
    #[inline(always)]
    #[must_use]
    pub fn align_up(self, bytes: u32) -> Self {
        self.cast::<u8>()
            .offset((self.address().wrapping_neg() & bytes.wrapping_sub(1)) as usize)
            .cast()
    }

    /// The address in the shared state space, for inline PTX.
    #[inline(always)]
    pub fn address(self) -> u32 {
        #[cfg(target_arch = "nvptx64")]
        return self.place.address();
        #[cfg(not(target_arch = "nvptx64"))]
        return self.place.pointer().addr() as u32;
    }

    /// The same place in block `rank` of the cluster.
    #[inline(always)]
    pub(super) fn address_in(self, rank: u32) -> u32 {
        // SAFETY: arithmetic on an address.
        needs!("sm_90", unsafe {
            let address;
            core::arch::asm!(
                "mapa.shared::cluster.u32 {}, {}, {};",
                out(reg32) address, in(reg32) self.address(), in(reg32) rank, options(pure, nomem, nostack)
            );
            address
        })
    }
}

impl<T: Pod> SharedPtr<'_, T> {
    /// Reads the value at the same place in block `rank` of the cluster. Needs `sm_90`.
    ///
    /// # Safety
    /// The place is in bounds and aligned to 4, and that block exists and has not exited.
    #[inline(always)]
    pub unsafe fn read_in(self, rank: u32) -> T {
        const { assert!(size_of::<T>().is_multiple_of(4), "the size must be a multiple of 4 bytes") };
        // SAFETY: the caller promises the place, and the words cover the value.
        needs!("sm_90", unsafe {
            let mut value = core::mem::MaybeUninit::<T>::uninit();
            for index in 0..size_of::<T>() / 4 {
                let word: u32;
                core::arch::asm!(
                    "ld.shared::cluster.b32 {}, [{}];",
                    out(reg32) word, in(reg32) self.address_in(rank) + index as u32 * 4, options(nostack)
                );
                value.as_mut_ptr().cast::<u32>().add(index).write_unaligned(word);
            }
            value.assume_init()
        })
    }
}
