//! Thread-block clusters.

use crate::Thread;

/// The blocks that run together under `#[kernel(cluster = N)]`. Needs `sm_90`.
///
/// They can wait for each other, and reach each other's shared memory through
/// [`SharedPtr::read_in`](super::SharedPtr::read_in). Without the option, a cluster is one block.
#[derive(Clone, Copy)]
pub struct Cluster<'k>(Thread<'k>);

macro_rules! special_register {
    ($name:literal) => {
        // SAFETY: reads a constant register.
        needs!("sm_90", unsafe {
            let value;
            core::arch::asm!(concat!("mov.u32 {}, %", $name, ";"), out(reg32) value, options(pure, nomem, nostack));
            value
        })
    };
}

impl<'k> Cluster<'k> {
    /// The cluster that holds this thread.
    #[inline(always)]
    pub fn of(t: Thread<'k>) -> Self {
        Self(t)
    }

    /// This block's place in the cluster, below [`size`](Self::size).
    #[inline(always)]
    pub fn rank(self) -> u32 {
        special_register!("cluster_ctarank")
    }

    /// The number of blocks in the cluster.
    #[inline(always)]
    pub fn size(self) -> u32 {
        special_register!("cluster_nctarank")
    }

    /// Waits for every thread of the cluster, and shows each one's writes to the others.
    ///
    /// A thread that has exited counts as arrived.
    #[inline(always)]
    pub fn sync(self) {
        // SAFETY: without `.aligned`, threads may arrive from different places.
        needs!("sm_90", unsafe {
            converged_asm!("barrier.cluster.arrive;", "barrier.cluster.wait;", options(nostack))
        })
    }
}
