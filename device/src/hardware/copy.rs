//! Copies into shared memory that run while the thread goes on.
//!
//! Before `sm_80`, and on the CPU, they happen at once.

use crate::{Pod, Shared, SliceExt};

/// Starts copying the `N` elements of `from` at `start` to `to` at `index`. Elements past the end
/// of `from` are zeros.
///
/// The copy has arrived after [`commit_copies`] and [`wait_for_copies`]; other threads also need a
/// barrier. It runs in the background if it is 16 aligned bytes of device memory.
///
/// # Panics
/// If the elements do not fit into `to`.
#[inline(always)]
#[track_caller]
pub fn copy_async<'k, T: Pod, const N: usize>(
    from: &'k [T],
    start: usize,
    to: Shared<'k, [T]>,
    index: usize,
) {
    #[cfg(warplend_sm = "sm_80")]
    {
        let (source, target) = (from.as_ptr().wrapping_add(start), to.slice(index, N).span().place);
        let is_inside = (from.len() >= N) & (start <= from.len().wrapping_sub(N));
        let is_aligned = source.addr().is_multiple_of(16) & target.is_aligned(16);
        if size_of::<[T; N]>() == 16
            && is_inside & is_aligned
            && crate::sys::is_global(source.cast())
        {
            // SAFETY: both ends are in bounds and aligned. Device memory outlives the launch, and
            // whatever a late copy leaves in shared memory is a valid `T`.
            return unsafe {
                core::arch::asm!("cp.async.cg.shared.global [{}], [{}], 16;", in(reg32) target.shared().address(), in(reg64) source, options(nostack, readonly))
            };
        }
    }
    to.set_chunk(index, from.chunk::<N>(start));
}

/// Closes a group of this thread's copies.
#[inline(always)]
pub fn commit_copies() {
    #[cfg(warplend_sm = "sm_80")]
    // SAFETY: only groups copies.
    unsafe {
        core::arch::asm!("cp.async.commit_group;", options(nomem, nostack))
    }
}

/// Waits until all but this thread's latest `PENDING` groups have arrived.
#[inline(always)]
pub fn wait_for_copies<const PENDING: u32>() {
    #[cfg(warplend_sm = "sm_80")]
    // SAFETY: only waits.
    unsafe {
        core::arch::asm!("cp.async.wait_group {};", const PENDING, options(nomem, nostack))
    }
}
