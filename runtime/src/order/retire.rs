//! Takes finished work off the logs, in an order in which it could have run.

use smallvec::{SmallVec, smallvec};

use super::lane::{Audience, Outcome};
use super::{Locked, Mark};
use crate::Result;

impl Locked<'_> {
    /// The device has finished `mark`, and so also all that it waited for.
    pub(super) fn retire(&mut self, mark: Mark) {
        // Waits can chain through any number of lanes, too many for recursion.
        let mut goals: SmallVec<[Mark; 8]> = smallvec![mark];
        while let Some(&goal) = goals.last() {
            match self.lanes[goal.lane].log.front().filter(|_| !self.is_retired(goal)) {
                Some(next) => match next.waits.iter().find(|&&it| !self.is_retired(it)) {
                    Some(&earlier) => goals.push(earlier),
                    None => self.retire_next(goal.lane),
                },
                None => {
                    self.recycle_up_to(goal);
                    goals.pop();
                }
            }
        }
    }

    #[inline]
    fn retire_next(&mut self, lane: usize) {
        let (backend, state) = (self.backend, &mut **self);
        let Some(entry) = state.lanes[lane].log.pop_front() else { return };
        state.lanes[lane].retired += 1;
        let mark = Mark { lane, number: state.lanes[lane].retired };
        if let (Some(trace), Some(span)) = (&mut state.trace, entry.span) {
            trace.finish(backend, mark, *span, &entry.waits);
        }
        // SAFETY: the work has ended, and this is the device's lock.
        let collected = entry.ticket.and_then(|ticket| unsafe { backend.collect(ticket) });
        let own_failure = match entry.outcome {
            Outcome::Queued => collected,
            Outcome::Failed(error) => Some(error),
            Outcome::Skipped => return state.tracks.let_go_of(&entry.touches),
        };
        if let Some(error) = state.tracks.settle(&entry.touches, own_failure)
            && entry.audience != Audience::Nobody
        {
            state.failures.add(mark, error, entry.audience == Audience::Claim, entry.scope);
        }
    }

    /// Frees what served to track a lane up to `mark`, which is retired.
    fn recycle_up_to(&mut self, mark: Mark) {
        let state = &mut **self;
        let lane = &mut state.lanes[mark.lane];
        if lane.log.is_empty() {
            // This starts the ring again at its front, which is still in the cache.
            lane.log.clear();
        }
        while let Some((_, event)) = lane.events.pop_front_if(|(number, _)| *number <= mark.number)
        {
            state.spare_events.push_back(event);
        }
    }

    /// Retires what the events recorded so far show to have ended.
    pub(super) fn poll_events(&mut self, lane: usize) -> Result<()> {
        while let Some((number, event)) = self.lanes[lane].events.front() {
            if !self.backend.has_happened(**event)? {
                break;
            }
            self.retire(Mark { lane, number: *number });
        }
        Ok(())
    }

    /// Whether there is no point in polling further: the work has ended, or the driver cannot
    /// tell, and a wait will give its error. Only `is_retired` shows that memory is out of use.
    pub fn is_done(&mut self, mark: Mark) -> bool {
        if !self.is_retired(mark) {
            #[cfg(any(test, feature = "testing"))]
            if std::mem::take(&mut self.planted.fails_wait) {
                return true;
            }
            let polled = self.event_after(mark).and_then(|_| self.poll_events(mark.lane));
            return polled.map_err(|error| self.latch(error)).is_err() || self.is_retired(mark);
        }
        true
    }

    /// The claim on this work has been dropped.
    #[inline]
    pub fn unclaim(&mut self, mark: Mark) {
        let lane = &mut self.lanes[mark.lane];
        match mark.number.checked_sub(lane.retired + 1) {
            Some(index) => lane.log[index as usize].audience = Audience::Stream,
            None => self.failures.unclaim(mark),
        }
    }
}
