//! Takes finished work off the logs, in an order in which it could have run.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::{SmallVec, smallvec};

use super::ledger::{Audience, Ledger, Outcome, SpareTicket};
use super::{Mark, Order};
use crate::backend::Holding;

/// After a backlog, a lane keeps room for so many entries, so that launches do not allocate.
const KEPT_ENTRIES: usize = 1024;

impl Order {
    /// The device has finished `mark`, which is submitted, and so also all that it came after.
    pub(super) fn retire(&self, mark: Mark) {
        self.ledger().retire(mark, self.backend());
        self.write_timeline();
    }

    #[inline]
    pub(super) fn write_timeline(&self) {
        if let Some(trace) = &self.trace {
            trace.finish(&**self.backend(), || std::mem::take(&mut self.ledger().spans));
        }
    }
}

impl Ledger {
    fn retire(&mut self, mark: Mark, backend: &Holding) {
        // Waits can chain through any number of lanes, too many for recursion.
        let mut goals: SmallVec<[Mark; 8]> = smallvec![mark];
        while let Some(&goal) = goals.last() {
            let is_reached = self.is_retired(goal);
            match self.logs[goal.lane].entries.front_mut().filter(|_| !is_reached) {
                Some(next) => match next.after.pop() {
                    Some(earlier) => goals.push(earlier),
                    None => self.retire_next(goal.lane, backend),
                },
                None => {
                    self.recycle(goal.lane);
                    goals.pop();
                }
            }
        }
    }

    #[inline]
    fn retire_next(&mut self, lane: usize, backend: &Holding) {
        let log = &mut self.logs[lane];
        let Some(entry) = log.entries.pop_front() else { return };
        log.retired += 1;
        log.places -= entry.places;
        let mark = Mark { lane, number: log.retired };
        if let Some(span) = entry.span {
            self.spans.push(*span);
        }
        // SAFETY: only submitted work is retired, and it has ended.
        let collected = entry.ticket.and_then(|ticket| unsafe { backend.collect(ticket) });
        let is_spoiled = collected.is_some() || !matches!(entry.outcome, Outcome::Queued);
        self.spare_tickets.extend(entry.ticket.map(|ticket| SpareTicket { ticket, is_spoiled }));
        let is_skipped = matches!(entry.outcome, Outcome::Skipped);
        let own_failure = match entry.outcome {
            Outcome::Failed(error) => Some(error),
            _ => collected,
        };
        let touches = &mut self.logs[lane].touches;
        let tracks = &mut self.tracks;
        let is_clean = || (0..entry.touches).all(|index| !tracks.has_poison(touches[index].track));
        if is_skipped || own_failure.is_none() && is_clean() {
            let own = std::iter::from_fn(|| touches.pop_front()).take(entry.touches);
            return own.for_each(|touch| tracks.let_go(touch.track));
        }
        let touches: Vec<_> = touches.drain(..entry.touches).collect();
        if let Some(error) = tracks.settle(&touches, own_failure)
            && entry.audience != Audience::Nobody
        {
            let lane = &self.logs[lane].lane;
            lane.may_have_failed.store(true, Relaxed);
            let is_claimed =
                entry.audience == Audience::Claim || lane.take_fresh_claim(mark.number);
            self.failures.add(mark, error, is_claimed, entry.scope);
        }
    }

    /// Frees what served to track a lane's retired work.
    fn recycle(&mut self, lane: usize) {
        let log = &mut self.logs[lane];
        log.lane.set_retired(log.retired);
        if log.entries.is_empty() {
            // This starts the rings again at their fronts, which are still in the cache.
            log.entries.clear();
            log.touches.clear();
            log.since_checkpoint = 0;
            if log.entries.capacity() > 2 * KEPT_ENTRIES {
                log.entries.shrink_to(KEPT_ENTRIES);
                log.touches.shrink_to(4 * KEPT_ENTRIES);
            }
        }
        while let Some((_, event)) = log.events.pop_front_if(|(number, _)| *number <= log.retired) {
            self.spare_events.push_back(event);
        }
    }
}
