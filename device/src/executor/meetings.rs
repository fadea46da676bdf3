//! Knows which threads wait for what, and lets them go on once all have come.
//!
//! It works on the lanes of a whole warp at a time. Warps are numbered through all resident blocks.

use std::collections::VecDeque;
use std::ops::Range;

use super::mismatch::{self, Waiter};
use super::wait::{Mailbox, Wait, lanes_in};
use super::{Failure, Grid, check, panics};

/// For each kind of wait, a bit for each lane of a warp that is in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Waiting([u32; Wait::ALL.len()]);

impl Waiting {
    #[inline(always)]
    pub fn add(&mut self, wait: Wait, lanes: u32) {
        self.0[wait as usize] |= lanes;
    }

    pub fn lanes(&self, wait: Wait) -> u32 {
        self.0[wait as usize]
    }

    fn take(&mut self, wait: Wait) -> u32 {
        std::mem::take(&mut self.0[wait as usize])
    }

    fn in_any_of(&self, waits: &[Wait]) -> u32 {
        waits.iter().fold(0, |lanes, &wait| lanes | self.lanes(wait))
    }
}

const BARRIER: [Wait; 2] = [Wait::Block, Wait::BlockVote];
const BALLOT: [Wait; 2] = [Wait::Ballot, Wait::BallotVote];
const SHUFFLES: [Wait; 4] =
    [Wait::ShuffleLane, Wait::ShuffleBelow, Wait::ShuffleAbove, Wait::ShuffleXor];
const OFFERS: [Wait; 2] = [Wait::WarpOffer, Wait::BlockOffer];

/// Lanes of one warp that can go on.
pub(super) struct Ready {
    pub warp: usize,
    pub lanes: u32,
    pub answer: u32,
}

pub(super) struct Meetings<'a> {
    grid: &'a Grid<'a>,
    mailboxes: &'a [Mailbox],
    block_size: usize,
    warps_per_block: usize,
    first_block: usize,
    /// A bit for each lane that has not exited.
    live: Vec<u32>,
    waiting: Vec<Waiting>,
    may_have_offers: bool,
    /// First come, first served, so that a spinning thread starves no other.
    ready: VecDeque<Ready>,
}

impl<'a> Meetings<'a> {
    pub fn new(grid: &'a Grid<'a>, mailboxes: &'a [Mailbox]) -> Self {
        Self {
            grid,
            mailboxes,
            block_size: grid.block_size(),
            warps_per_block: grid.warps_per_block(),
            first_block: 0,
            live: Vec::new(),
            waiting: Vec::new(),
            may_have_offers: false,
            ready: VecDeque::new(),
        }
    }

    /// Begins anew, with every thread of these blocks live.
    pub fn reset(&mut self, blocks: Range<usize>) {
        self.first_block = blocks.start;
        self.live.clear();
        for _ in blocks {
            let lanes = |first: usize| u32::MAX >> (32 - (self.block_size - first).min(32));
            self.live.extend((0..self.block_size).step_by(32).map(lanes));
        }
        self.waiting.clear();
        self.waiting.resize(self.live.len(), Waiting::default());
        self.ready.clear();
    }

    /// Where a warp's lanes are noted as they stop. [`settle`](Self::settle) must follow.
    pub fn waiting(&mut self, warp: usize) -> &mut Waiting {
        &mut self.waiting[warp]
    }

    /// The lanes to run next. `None` means that all have exited.
    pub fn next(&mut self) -> Result<Option<Ready>, Failure> {
        if self.ready.is_empty() {
            self.decline_offers();
        }
        match self.ready.pop_front() {
            None if self.live.iter().any(|&lanes| lanes != 0) => {
                Err(mismatch::deadlock(self.grid, &self.waiters(0..self.live.len())))
            }
            ready => Ok(ready),
        }
    }

    /// Ends each meeting that the newly stopped lanes of `warp` have made complete.
    pub fn settle(&mut self, warp: usize) -> Result<(), Failure> {
        self.live[warp] &= !self.waiting[warp].take(Wait::Ended);
        self.may_have_offers |= self.waiting[warp].in_any_of(&OFFERS) != 0;
        if self.waiting[warp].lanes(Wait::Spin) != 0 {
            self.spin(warp);
            return Ok(());
        }
        self.settle_warp(warp)?;
        let first = warp - warp % self.warps_per_block;
        self.settle_block(first..first + self.warps_per_block)?;
        self.settle_grid()
    }

    fn spin(&mut self, warp: usize) {
        // The spinning lanes may be waiting for one whose offer would never be taken up.
        self.decline_offers();
        if self.ready.iter().take(32).map(|ready| ready.lanes.count_ones()).sum::<u32>() < 32 {
            std::thread::yield_now();
        }
        self.release(warp..warp + 1, &[Wait::Spin], 0);
    }

    fn settle_warp(&mut self, warp: usize) -> Result<(), Failure> {
        let waiting = &self.waiting[warp];
        let live = self.live[warp];
        let warps = warp..warp + 1;
        if live == 0 {
            return Ok(());
        }
        if waiting.lanes(Wait::WarpOffer) == live {
            self.answer_offers(warps, Wait::WarpOffer);
            return Ok(());
        }
        let (voting, shuffling) = (waiting.in_any_of(&BALLOT), waiting.in_any_of(&SHUFFLES));
        if waiting.lanes(Wait::Warp) | voting | shuffling != live {
            Ok(())
        } else if waiting.lanes(Wait::Warp) == live {
            self.meet(warps, &[Wait::Warp], 0)
        } else if voting == live {
            self.meet(warps, &BALLOT, waiting.lanes(Wait::BallotVote))
        } else if SHUFFLES.iter().any(|&shuffle| waiting.lanes(shuffle) == live) {
            let mailbox = &self.mailboxes[warp];
            mailbox.received_words.set(mailbox.sent_words.get());
            self.meet(warps, &SHUFFLES, live)
        } else {
            Err(mismatch::different_instructions(self.grid, &self.waiters(warps)))
        }
    }

    fn settle_block(&mut self, warps: Range<usize>) -> Result<(), Failure> {
        if self.have_met(warps.clone(), &BARRIER) {
            let votes = self.waiting[warps.clone()].iter().map(|it| it.lanes(Wait::BlockVote));
            return self.meet(warps, &BARRIER, votes.map(u32::count_ones).sum());
        }
        if self.have_met(warps.clone(), &[Wait::BlockOffer]) {
            self.answer_offers(warps, Wait::BlockOffer);
        }
        Ok(())
    }

    fn settle_grid(&mut self) -> Result<(), Failure> {
        let warps = 0..self.live.len();
        if !self.grid.cooperative || !self.have_met(warps.clone(), &[Wait::Grid]) {
            return Ok(());
        }
        // This barrier alone also waits for threads that have exited.
        let live: u32 = self.live.iter().map(|lanes| lanes.count_ones()).sum();
        if live as usize == warps.len() / self.warps_per_block * self.block_size {
            self.meet(warps, &[Wait::Grid], 0)?;
        }
        Ok(())
    }

    /// Whether these warps have live lanes, and all of them are in one of `waits`.
    #[inline]
    fn have_met(&self, warps: Range<usize>, waits: &[Wait]) -> bool {
        // The last warp usually comes last, so this ends soon.
        warps.clone().rev().all(|warp| self.waiting[warp].in_any_of(waits) == self.live[warp])
            && self.live[warps].iter().any(|&lanes| lanes != 0)
    }

    #[inline]
    fn meet(&mut self, warps: Range<usize>, waits: &[Wait], answer: u32) -> Result<(), Failure> {
        if self.grid.check {
            let waiters = self.waiters(warps.clone());
            mismatch::require_one_location(self.grid, &waiters)?;
            check::meet(waiters[0].block * self.block_size + waiters[0].thread, waits[0]);
        }
        self.release(warps, waits, answer);
        Ok(())
    }

    #[inline]
    fn release(&mut self, warps: Range<usize>, waits: &[Wait], answer: u32) {
        for warp in warps {
            let lanes = waits.iter().fold(0, |lanes, &wait| lanes | self.waiting[warp].take(wait));
            if lanes != 0 {
                self.ready.push_back(Ready { warp, lanes, answer });
            }
        }
    }

    /// Does the collective that all live lanes of these warps offer, if it is the same for all.
    fn answer_offers(&mut self, warps: Range<usize>, wait: Wait) {
        let (mailboxes, live) = (&self.mailboxes[warps.clone()], &self.live[warps.clone()]);
        let mut offers = mailboxes.iter().zip(live).flat_map(|(mailbox, &live)| {
            lanes_in(live).filter_map(|lane| mailbox.collectives[lane].get())
        });
        let is_done = offers.next().is_some_and(|first| {
            // Functions at one address do the same. One at two addresses is merely declined.
            offers.all(|other| std::ptr::fn_addr_eq(other, first))
                // SAFETY: the threads that offer it wait until they are released below.
                && panics::catch(|| unsafe { first(mailboxes, live) }).unwrap_or(false)
        });
        self.release(warps, &[wait], is_done.into());
    }

    fn decline_offers(&mut self) {
        if std::mem::take(&mut self.may_have_offers) {
            self.release(0..self.live.len(), &OFFERS, 0);
        }
    }

    fn waiters(&self, warps: Range<usize>) -> Vec<Waiter> {
        let waiter = |warp: usize, lane: usize| {
            let is_in = |&wait: &Wait| self.waiting[warp].lanes(wait) >> lane & 1 != 0;
            Some(Waiter {
                block: self.first_block + warp / self.warps_per_block,
                thread: warp % self.warps_per_block * 32 + lane,
                wait: Wait::ALL.into_iter().find(is_in)?.without_vote(),
                location: self.mailboxes[warp].locations[lane].get(),
            })
        };
        warps.flat_map(|warp| (0..32).filter_map(move |lane| waiter(warp, lane))).collect()
    }
}
