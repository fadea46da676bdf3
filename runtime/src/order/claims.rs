//! Keeps track of claims, mostly without the ledger's lock.
//!
//! Most claims end before their lane gets more work. So a new entry says that it has none, and the
//! lane names it as its *fresh claim*. Only if that is still there when the next one comes, or when
//! the work fails, is the ledger told.

use std::sync::atomic::Ordering::Relaxed;

use super::ledger::{Audience, Log};
use super::{Mark, Order};
use crate::error::Error;

impl Log {
    /// The last work admitted is to have a claim.
    #[inline]
    pub(super) fn claim_last(&mut self) {
        let earlier = self.lane.fresh_claim.load(Relaxed);
        if earlier != 0
            && self.lane.take_fresh_claim(earlier)
            && let Some(entry) = self.entry(earlier).filter(|it| it.audience == Audience::Stream)
        {
            entry.audience = Audience::Claim;
        }
        self.lane.fresh_claim.store(self.last, Relaxed);
    }
}

impl Order {
    /// The claim on this work has been dropped.
    #[inline]
    pub fn unclaim(&self, mark: Mark) {
        if !self.lane(mark.lane).take_fresh_claim(mark.number) {
            self.unclaim_in_ledger(mark);
        }
    }

    fn unclaim_in_ledger(&self, mark: Mark) {
        if !self.is_known_retired(mark) || self.may_have_failed(mark) {
            let mut ledger = self.ledger();
            match ledger.logs[mark.lane].entry(mark.number) {
                Some(entry) => entry.audience = Audience::Stream,
                None => ledger.failures.unclaim(mark),
            }
        }
    }

    /// Why retired work failed, for its claim.
    #[inline]
    pub fn failure_of(&self, mark: Mark) -> Option<Error> {
        self.may_have_failed(mark).then(|| self.ledger().failures.of(mark))?
    }

    /// Gives the first unseen failure of a lane, up to `end`, that has no claim left to report it.
    #[inline]
    pub fn report_unclaimed(&self, end: Mark) -> Option<Error> {
        self.may_have_failed(end).then(|| {
            let mut ledger = self.ledger();
            let error = ledger.failures.report_unclaimed(end);
            self.lane(end.lane).may_have_failed.store(ledger.failures.has_any(end.lane), Relaxed);
            error
        })?
    }

    /// Whoever has learnt that the work is retired also sees the flag that was set before that.
    #[inline]
    fn may_have_failed(&self, mark: Mark) -> bool {
        self.lane(mark.lane).may_have_failed.load(Relaxed)
    }
}
