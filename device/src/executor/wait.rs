//! What a thread waits for, and what it leaves for the others meanwhile.

use core::cell::{Cell, UnsafeCell};
use core::panic::Location;

use super::collectives::Collective;
use crate::Pod;

/// Why a thread has stopped running. The scheduler answers with one word.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub(crate) enum Wait {
    /// The block's barrier. The answer counts the threads in `BlockVote`.
    Block,
    BlockVote,
    Warp,
    /// The answer has a bit for each lane in `BallotVote`.
    Ballot,
    BallotVote,
    /// The answer to a shuffle has a bit for each lane that took part.
    ShuffleLane,
    ShuffleBelow,
    ShuffleAbove,
    ShuffleXor,
    Grid,
    Spin,
    /// An offer to have a [`Collective`] done at once. The answer is zero if it is declined.
    WarpOffer,
    BlockOffer,
    /// The fiber has no thread left to run.
    Ended,
}

impl Wait {
    pub const ALL: [Self; 14] = [
        Self::Block,
        Self::BlockVote,
        Self::Warp,
        Self::Ballot,
        Self::BallotVote,
        Self::ShuffleLane,
        Self::ShuffleBelow,
        Self::ShuffleAbove,
        Self::ShuffleXor,
        Self::Grid,
        Self::Spin,
        Self::WarpOffer,
        Self::BlockOffer,
        Self::Ended,
    ];

    /// This wait, whichever way the thread votes. On a GPU both are one instruction, so threads
    /// that vote differently still meet.
    pub fn without_vote(self) -> Self {
        match self {
            Self::BlockVote => Self::Block,
            Self::BallotVote => Self::Ballot,
            other => other,
        }
    }
}

/// What a fiber tells the scheduler. It fits in a register.
#[derive(Clone, Copy)]
pub(super) struct Pause {
    pub wait: Wait,
    /// The thread's index in its block, or the block's size if the fiber has `Ended`.
    pub thread: u32,
}

impl Pause {
    #[inline(always)]
    pub fn ended(block_size: usize) -> Self {
        Self { wait: Wait::Ended, thread: block_size as u32 }
    }
}

/// Room for two of the largest values of a block's collective in each lane.
#[repr(align(64))]
pub(super) struct Values(UnsafeCell<[[u8; Self::LANE_BYTES]; 32]>);

impl Values {
    const LANE_BYTES: usize = 2 * crate::block::VALUE_BYTES;

    fn new() -> Self {
        Self(UnsafeCell::new([[0; Self::LANE_BYTES]; 32]))
    }

    pub const fn can_hold<T>() -> bool {
        size_of::<T>() <= Self::LANE_BYTES && align_of::<T>() <= align_of::<Self>()
    }

    #[inline(always)]
    pub fn lanes<T: Pod>(&self) -> &[Cell<T>; 32] {
        assert!(const { Self::can_hold::<T>() });
        // SAFETY: the array fits. Any bytes make a `Pod`, and writing one leaves none undefined.
        unsafe { &*self.0.get().cast() }
    }
}

/// What the lanes of one warp leave while they wait, and what they find afterwards.
///
/// The two are kept apart, since one lane reaches its next wait before another has left this one.
pub(super) struct Mailbox {
    /// Where each lane last waited.
    pub locations: [Cell<&'static Location<'static>>; 32],
    pub sent_words: Cell<[u32; 32]>,
    pub received_words: Cell<[u32; 32]>,
    pub collectives: [Cell<Option<Collective>>; 32],
    pub operands: Values,
    pub results: Values,
}

impl Mailbox {
    pub fn new() -> Self {
        Self {
            locations: [Location::caller(); 32].map(Cell::new),
            sent_words: Cell::default(),
            received_words: Cell::default(),
            collectives: Default::default(),
            operands: Values::new(),
            results: Values::new(),
        }
    }
}

/// The positions of the bits that are set, in ascending order.
#[inline(always)]
pub(super) fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
