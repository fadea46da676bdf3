//! Loads with a hint for the caches. They work everywhere, and give what a plain load gives.

use crate::Pod;

macro_rules! hinted_load {
    ($(#[$doc:meta])* $name:ident $instruction:literal) => {
        $(#[$doc])*
        ///
        /// The hint applies to device memory, and to types aligned to 4 bytes or more.
        #[inline(always)]
        pub fn $name<T: Pod>(value: &T) -> T {
            #[cfg(target_arch = "nvptx64")]
            if align_of::<T>() >= 4 && crate::sys::is_global(core::ptr::from_ref(value).cast()) {
                let mut copy = core::mem::MaybeUninit::<T>::uninit();
                let piece = align_of::<T>().min(8);
                for index in 0..size_of::<T>() / piece {
                    // SAFETY: the pieces cover the value, which is in device memory.
                    unsafe {
                        let from = core::ptr::from_ref(value).byte_add(index * piece);
                        let to = copy.as_mut_ptr().byte_add(index * piece);
                        if piece == 4 {
                            core::arch::asm!(concat!($instruction, ".b32 {}, [{}];"), out(reg32) *to.cast::<u32>(), in(reg64) from, options(pure, readonly, nostack));
                        } else {
                            core::arch::asm!(concat!($instruction, ".b64 {}, [{}];"), out(reg64) *to.cast::<u64>(), in(reg64) from, options(pure, readonly, nostack));
                        }
                    }
                }
                // SAFETY: every byte was written.
                return unsafe { copy.assume_init() };
            }
            *value
        }
    };
}

hinted_load! {
    /// Reads a value that will not be needed again, so that it leaves the caches first.
    load_streaming "ld.global.cs"
}

hinted_load! {
    /// Reads an element of an input through the read-only path, as CUDA's `__ldg` does.
    ///
    /// For memory that the launch also writes, it may give an older value.
    load_read_only "ld.global.nc"
}

/// Starts bringing the device memory at `value` into the L2 cache, for a later load by any thread.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "nvptx64")]
    if size_of::<T>() > 0 && crate::sys::is_global(core::ptr::from_ref(value).cast()) {
        // SAFETY: only a hint, for a valid address in device memory.
        unsafe {
            core::arch::asm!("prefetch.global.L2 [{}];", in(reg64) value, options(readonly, nostack))
        }
    }
}
