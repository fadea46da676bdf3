//! Barriers in shared memory, which can also wait for asynchronous copies.

use super::SharedPtr;
use crate::Thread;

/// An `mbarrier`: a barrier whose arriving and waiting are separate steps. Needs `sm_90`.
///
/// It goes through numbered phases, from 0. A phase ends once the stated number of threads have
/// arrived and all expected bytes have been copied. Writes made before an arrival are visible
/// after the wait for that phase.
#[derive(Clone, Copy)]
pub struct Mbarrier<'k>(pub(super) SharedPtr<'k, u64>);

impl<'k> Mbarrier<'k> {
    /// How many failed waits pass between looks at the panic record, which is slow to read.
    const TRIES_PER_POLL: u32 = 256;

    /// Names the barrier that lives at `place`.
    ///
    /// # Safety
    /// - `place` is in bounds and used for nothing else.
    /// - One thread calls [`init`](Self::init), and a block or cluster barrier follows, before any
    ///   other use.
    /// - No phase gets more arrivals than stated, or expects 2^20 bytes or more.
    #[inline(always)]
    pub unsafe fn at(place: SharedPtr<'k, u64>) -> Self {
        Self(place)
    }

    /// Starts phase 0. Each phase takes `arrivals` arrivals, from 1 to 2^20 - 1.
    #[inline(always)]
    pub fn init(self, arrivals: u32) {
        assert!((1..1 << 20).contains(&arrivals), "an mbarrier takes from 1 to 2^20 - 1 arrivals");
        // SAFETY: `at` was promised the place. The fences show the barrier to the rest of the
        // cluster and to the copy engine.
        needs!("sm_90", unsafe {
            core::arch::asm!(
                "mbarrier.init.shared::cta.b64 [{}], {};",
                "fence.mbarrier_init.release.cluster;",
                "fence.proxy.async.shared::cta;",
                in(reg32) self.0.address(), in(reg32) arrivals, options(nostack)
            )
        })
    }

    /// Arrives, and goes on without waiting.
    #[inline(always)]
    pub fn arrive(self) {
        // SAFETY: `at` was promised a live barrier.
        needs!("sm_90", unsafe {
            core::arch::asm!("mbarrier.arrive.shared::cta.b64 _, [{}];", in(reg32) self.0.address(), options(nostack))
        })
    }

    /// Arrives, and makes this phase also wait for copies of `bytes` bytes in all.
    #[inline(always)]
    pub fn arrive_expecting(self, bytes: u32) {
        // SAFETY: `at` was promised a live barrier, and a count in range.
        needs!("sm_90", unsafe {
            core::arch::asm!(
                "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};",
                in(reg32) self.0.address(), in(reg32) bytes, options(nostack)
            )
        })
    }

    /// Arrives at the barrier in the same place in block `rank` of the cluster.
    ///
    /// This is a signal, such as "I have read that tile": it publishes no writes to that block.
    ///
    /// # Safety
    /// That block exists, has initialised the barrier and has not exited.
    #[inline(always)]
    pub unsafe fn arrive_in(self, rank: u32) {
        // SAFETY: the caller promises a live barrier there.
        needs!("sm_90", unsafe {
            core::arch::asm!(
                "mbarrier.arrive.shared::cluster.b64 _, [{}];",
                in(reg32) self.0.address_in(rank), options(nostack)
            )
        })
    }

    /// Waits a short while, and tells whether `phase` has ended.
    ///
    /// Only the lowest bit of `phase` counts, so it must be the current phase or the one before.
    /// The phase before phase 0, `u32::MAX`, has ended.
    #[inline(always)]
    pub fn has_ended(self, phase: u32) -> bool {
        // SAFETY: `at` was promised a live barrier.
        needs!("sm_90", unsafe {
            let ended: u32;
            core::arch::asm!(
                "{{ .reg .pred ended;",
                "mbarrier.try_wait.parity.shared::cta.b64 ended, [{1}], {2};",
                "selp.u32 {0}, 1, 0, ended; }}",
                out(reg32) ended, in(reg32) self.0.address(), in(reg32) phase & 1, options(nostack)
            );
            ended != 0
        })
    }

    /// Waits until [`has_ended`](Self::has_ended). If the launch has panicked, the thread exits.
    ///
    /// ptxas serialises all `wgmma` products if a thread could exit while one is running. There,
    /// loop on `has_ended` instead.
    #[inline(always)]
    pub fn wait(self, t: Thread<'k>, phase: u32) {
        let mut tries = 0u32;
        while !self.has_ended(phase) {
            tries = tries.wrapping_add(1);
            if tries.is_multiple_of(Self::TRIES_PER_POLL) {
                t.spin();
            }
        }
    }
}
