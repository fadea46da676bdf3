//! The tensor memory accelerator, which copies tiles of a matrix in the background. Needs `sm_90`.
//!
//! One thread starts a copy. A tile may hang over the matrix's edge: a load fills the rest with
//! zeros, and a store leaves it out. In shared memory, a tile must be aligned to 128 bytes, or to
//! eight of its rows if it is swizzled.

use core::marker::PhantomData;
use core::ops::Deref;

use super::{Mbarrier, SharedPtr};
use crate::Thread;
use crate::abi::{Frame, Param, Word, extent, fingerprint};

/// A kernel parameter, written `TensorMap<'_, T>`: a matrix to load tiles from.
///
/// The host passes a `warplend::hardware::Tiled`.
#[derive(Clone, Copy)]
pub struct TensorMap<'k, T> {
    descriptor: u64,
    data: *mut T,
    launch: PhantomData<Thread<'k>>,
}

/// A kernel parameter, written `TensorMapMut<'_, T>`: a matrix that also takes stores.
///
/// The host passes a `warplend::hardware::TiledMut`.
#[derive(Clone, Copy)]
pub struct TensorMapMut<'k, T>(TensorMap<'k, T>);

impl<'k, T> TensorMap<'k, T> {
    /// The matrix's first element.
    #[inline(always)]
    pub fn as_ptr(self) -> *const T {
        self.data
    }

    /// Readies the map for this thread's copies.
    #[inline(always)]
    pub fn acquire(self) -> TileLoads<'k, T> {
        // SAFETY: the host made the descriptor. The fence drops any cached copy of an earlier
        // descriptor at the same address. The host wrote the new one, so the scope is the system.
        needs!("sm_90", unsafe {
            core::arch::asm!(
                "fence.proxy.tensormap::generic.acquire.sys [{}], 128;",
                in(reg64) self.descriptor, options(nostack)
            );
            TileLoads(self)
        })
    }
}

impl<'k, T> TensorMapMut<'k, T> {
    /// The matrix's first element.
    #[inline(always)]
    pub fn as_mut_ptr(self) -> *mut T {
        self.0.data
    }

    /// Readies the map for this thread's copies.
    #[inline(always)]
    pub fn acquire(self) -> TileStores<'k, T> {
        TileStores(self.0.acquire())
    }
}

/// A [`TensorMap`] that this thread may load from.
pub struct TileLoads<'k, T>(TensorMap<'k, T>);

/// A [`TensorMapMut`] that this thread may load from and store to.
pub struct TileStores<'k, T>(TileLoads<'k, T>);

impl<'k, T> TileLoads<'k, T> {
    /// Starts copying the tile whose corner is at `row` and `column` to `tile`. Its bytes count
    /// towards the current phase of `barrier`, also those over the edge.
    ///
    /// # Safety
    /// `tile` is aligned, with room for a tile, and `column` is a multiple of 16 bytes. The phase
    /// expects these bytes, and the block does not exit before it ends.
    #[inline(always)]
    pub unsafe fn load(
        &self,
        [row, column]: [i32; 2],
        tile: SharedPtr<'k, T>,
        barrier: Mbarrier<'k>,
    ) {
        // SAFETY: the hardware keeps to the matrix, and the caller promises the rest.
        needs!("sm_90", unsafe {
            core::arch::asm!(
                "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}, {{{}, {}}}], [{}];",
                in(reg32) tile.address(), in(reg64) self.0.descriptor, in(reg32) column, in(reg32) row,
                in(reg32) barrier.0.address(), options(nostack)
            )
        })
    }

    /// As [`load`](Self::load), into each block of the cluster whose rank's bit is set in `ranks`,
    /// at the same `tile` and `barrier` in each.
    ///
    /// # Safety
    /// As for [`load`](Self::load), in each of those blocks, which must exist.
    #[inline(always)]
    pub unsafe fn multicast(
        &self,
        [row, column]: [i32; 2],
        tile: SharedPtr<'k, T>,
        barrier: Mbarrier<'k>,
        ranks: u16,
    ) {
        // SAFETY: the hardware keeps to the matrix, and the caller promises the rest.
        needs!("sm_90", unsafe {
            core::arch::asm!(
                "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [{}], [{}, {{{}, {}}}], [{}], {};",
                in(reg32) tile.address(), in(reg64) self.0.descriptor, in(reg32) column, in(reg32) row,
                in(reg32) barrier.0.address(), in(reg16) ranks, options(nostack)
            )
        })
    }
}

impl<'k, T> TileStores<'k, T> {
    /// Starts copying `tile` to the tile whose corner is at `row` and `column`.
    ///
    /// Each thread that wrote the tile first calls [`publish_shared`], and then meets this one at
    /// a barrier.
    ///
    /// # Safety
    /// `tile` is aligned and a whole tile long, the corner is not negative, and `column` is a
    /// multiple of 16 bytes. This thread calls [`wait_for_stores`] before it exits.
    #[inline(always)]
    pub unsafe fn store(&self, [row, column]: [i32; 2], tile: SharedPtr<'k, T>) {
        // SAFETY: the hardware keeps to the matrix, and the caller promises the rest.
        needs!("sm_90", unsafe {
            core::arch::asm!(
                "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [{}, {{{}, {}}}], [{}];",
                "cp.async.bulk.commit_group;",
                in(reg64) self.0.0.descriptor, in(reg32) column, in(reg32) row, in(reg32) tile.address(),
                options(nostack)
            )
        })
    }
}

impl<'k, T> Deref for TileStores<'k, T> {
    type Target = TileLoads<'k, T>;

    #[inline(always)]
    fn deref(&self) -> &TileLoads<'k, T> {
        &self.0
    }
}

/// Waits until all but this thread's latest `PENDING` stores have read their shared memory.
#[inline(always)]
pub fn wait_for_stores<const PENDING: u32>() {
    // SAFETY: only waits.
    needs!("sm_90", unsafe {
        core::arch::asm!("cp.async.bulk.wait_group.read {};", const PENDING, options(nostack))
    })
}

/// Shows this thread's writes to shared memory to later tile stores and `wgmma` products.
#[inline(always)]
pub fn publish_shared() {
    // SAFETY: only a fence.
    needs!("sm_90", unsafe { core::arch::asm!("fence.proxy.async.shared::cta;", options(nostack)) })
}

// SAFETY: the host passes the addresses of the descriptor and of the matrix.
unsafe impl<'k, T> Param<'k> for TensorMap<'k, T> {
    const WORDS: usize = 2;
    const FINGERPRINT: usize = fingerprint("TensorMap", &[extent::<T>()]);

    #[inline(always)]
    unsafe fn read(words: *const Word, _: &mut Frame<'k>) -> Self {
        // SAFETY: the caller gives `WORDS` words.
        let (descriptor, data) =
            unsafe { (words.cast::<u64>().read(), words.add(1).cast::<*mut T>().read()) };
        Self { descriptor, data, launch: PhantomData }
    }
}

// SAFETY: as for `TensorMap`.
unsafe impl<'k, T> Param<'k> for TensorMapMut<'k, T> {
    const WORDS: usize = 2;
    const FINGERPRINT: usize = fingerprint("TensorMapMut", &[extent::<T>()]);

    #[inline(always)]
    unsafe fn read(words: *const Word, frame: &mut Frame<'k>) -> Self {
        // SAFETY: the same words.
        Self(unsafe { TensorMap::read(words, frame) })
    }
}
