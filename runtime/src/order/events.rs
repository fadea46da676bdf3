//! Learns how far a lane has got, from events. Any thread may record one on any lane.

use std::sync::Arc;

use super::ledger::Event;
use super::{Mark, Order};
use crate::error::Result;

/// An event, and the last work that it is known to follow.
pub type Milestone = (Mark, Event);

impl Order {
    /// The first event that follows `mark`, which is recorded now if there is none. `None` if the
    /// work is retired.
    #[inline(never)]
    pub(super) fn event_after(&self, mark: Mark) -> Result<Option<Milestone>> {
        let known =
            |(number, event): &(u64, Event)| (Mark { number: *number, ..mark }, event.clone());
        let mut ledger = self.ledger();
        if ledger.is_retired(mark) {
            return Ok(None);
        }
        if let Some(found) = ledger.logs[mark.lane].event_after(mark.number) {
            return Ok(Some(known(found)));
        }
        let lane = Arc::clone(ledger.lane(mark.lane));
        let spare = ledger.spare_events.pop_front_if(|event| Arc::strong_count(event) == 1);
        drop(ledger);

        let event = spare.map_or_else(|| self.backend.new_event(false).map(Arc::new), Ok)?;
        lane.wait_until_submitted(mark.number);
        // Read before the event is recorded, so it may follow more work than this, but never less.
        let number = lane.submitted();
        let recorded = self.backend.record(*event, lane.raw);

        let ledger = &mut *self.ledger();
        let log = &mut ledger.logs[mark.lane];
        let place = log.events.partition_point(|&(own, _)| own < number);
        let is_first = log.events.get(place).is_none_or(|&(own, _)| own > number);
        if recorded.is_ok() && is_first && number > log.retired {
            log.events.insert(place, (number, event));
        } else {
            ledger.spare_events.push_back(event);
        }
        recorded?;
        Ok(log.event_after(mark.number).filter(|_| mark.number > log.retired).map(known))
    }

    /// Retires what the events recorded so far show to have ended.
    pub(super) fn poll_events(&self, lane: usize) -> Result<()> {
        loop {
            let oldest = self.ledger().logs[lane].events.front().cloned();
            match oldest {
                Some((number, event)) if self.backend.has_happened(*event)? => {
                    drop(event);
                    self.retire(Mark { lane, number });
                }
                _ => return Ok(()),
            }
        }
    }

    /// Whether there is no point in polling further: the work has ended, or the driver cannot
    /// tell, and a wait will give its error. Only `is_retired` shows that memory is out of use.
    ///
    /// It never waits, not even for another thread's submit.
    pub fn is_done(&self, mark: Mark) -> bool {
        let mut ledger = self.ledger();
        if ledger.is_retired(mark) {
            return true;
        }
        #[cfg(any(test, feature = "testing"))]
        if std::mem::take(&mut ledger.planted.fails_wait) {
            return true;
        }
        let log = &mut ledger.logs[mark.lane];
        if log.event_after(mark.number).is_none() && log.lane.submitted() < log.last {
            // The driver may be blocked on that stream. The next submit or poll records the event.
            log.owes_event = true;
            return self.fault().is_some();
        }
        drop(ledger);
        self.poll(mark).map_err(|error| self.latch(error)).unwrap_or(true)
    }

    fn poll(&self, mark: Mark) -> Result<bool> {
        let Some((reached, event)) = self.event_after(mark)? else { return Ok(true) };
        let has_happened = self.backend.has_happened(*event)?;
        drop(event);
        if has_happened {
            self.retire(reached);
        }
        Ok(has_happened)
    }

    /// Whether all work that was queued before this call is done.
    pub(super) fn is_idle(&self) -> bool {
        let ends: Vec<_> = self.ledger().busy_ends().collect();
        ends.into_iter().all(|end| self.is_done(end))
    }
}
