//! Takes finished work off the logs, in an order in which it could have run, and keeps its failures.

use super::lane::Failure;
use super::{Locked, Mark};
use crate::{Error, Result};

impl Locked<'_> {
    /// The device has finished `mark`.
    pub(super) fn retire(&mut self, mark: Mark) {
        while !self.is_retired(mark) {
            let lane = &mut self.lanes[mark.lane];
            let Some(entry) = lane.log.pop_front() else { break };
            let number = lane.retired + 1;
            entry.waits.iter().for_each(|&earlier| self.retire(earlier));
            let (backend, state) = (self.backend, &mut **self);
            // SAFETY: the work has ended, and this is the device's lock.
            let own = entry.ticket.and_then(|ticket| unsafe { backend.collect(ticket) });
            let failure = state.tracks.settle(&entry.touches, own);
            if let (Some(trace), Some(span)) = (&mut state.trace, entry.span) {
                trace.finish(backend, Mark { number, ..mark }, *span, &entry.waits);
            }

            let lane = &mut state.lanes[mark.lane];
            lane.retired = number;
            match (failure.filter(|_| !entry.is_silent), lane.failures.last_mut()) {
                (None, _) => {}
                (Some(error), Some(run))
                    if run.error.is(&error) && *run.numbers.end() + 1 == number =>
                {
                    run.numbers = *run.numbers.start()..=number;
                    run.is_abandoned |= entry.is_abandoned;
                }
                (Some(error), _) => lane.failures.push(Failure {
                    numbers: number..=number,
                    error,
                    is_abandoned: entry.is_abandoned,
                }),
            }
        }
        let state = &mut **self;
        if state.lanes[mark.lane].log.is_empty() {
            // This starts the ring again at its front, which is still in the cache.
            state.lanes[mark.lane].log.clear();
        }
        while let Some((_, event)) =
            state.lanes[mark.lane].events.pop_front_if(|(number, _)| *number <= mark.number)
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

    /// Whether the work has ended, as far as can be told without blocking. After a fault it has.
    pub fn is_done(&mut self, mark: Mark) -> bool {
        if !self.is_retired(mark) {
            let polled = self.event_after(mark).and_then(|_| self.poll_events(mark.lane));
            return self.checked(polled).is_err() || self.is_retired(mark);
        }
        true
    }

    fn failure_at(&mut self, mark: Mark) -> Option<&mut Failure> {
        let failures = &mut self.lanes[mark.lane].failures;
        let index = failures.partition_point(|run| *run.numbers.end() < mark.number);
        failures.get_mut(index).filter(|run| run.numbers.contains(&mark.number))
    }

    /// Why retired work failed.
    pub fn failure_of(&mut self, mark: Mark) -> Option<Error> {
        self.failure_at(mark).map(|run| run.error.clone())
    }

    /// Nobody will ask how this work went, so the next wait on its stream tells.
    #[inline]
    pub fn abandon(&mut self, mark: Mark) {
        let lane = &mut self.lanes[mark.lane];
        match mark.number.checked_sub(lane.retired + 1) {
            Some(index) => lane.log[index as usize].is_abandoned = true,
            None => self.failure_at(mark).into_iter().for_each(|run| run.is_abandoned = true),
        }
    }

    /// The first failure up to `mark` that nobody has been told of. Unless `all`, it leaves those
    /// whose completions still exist.
    pub fn unobserved(&self, mark: Mark, all: bool) -> Option<Error> {
        let runs = self.lanes[mark.lane]
            .failures
            .iter()
            .take_while(|run| *run.numbers.start() <= mark.number);
        runs.filter(|run| all || run.is_abandoned)
            .find(|run| !run.error.is_observed())
            .map(|run| run.error.clone())
    }

    /// For a lane whose work has no completions left.
    pub fn forget_observed(&mut self, lane: usize) {
        self.lanes[lane].failures.retain(|run| !run.error.is_observed());
    }
}
