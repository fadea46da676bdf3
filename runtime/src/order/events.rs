//! Learns how far a lane has got, from events. Any thread may record one on any lane.

use std::sync::Arc;

use super::ledger::Event;
use super::{Mark, Order};
use crate::backend::StreamKind;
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
        let lane = self.lane(mark.lane);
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

    /// An event for the caller alone, if `mark` is the last of its lane and nobody is queueing more.
    #[inline]
    pub(super) fn own_event_after(&self, mark: Mark) -> Option<Milestone> {
        // Another library may have queued more on its own stream.
        let lane = Some(self.lane(mark.lane)).filter(|lane| lane.kind != StreamKind::Foreign)?;
        let mut turn = lane.turn.try_lock().ok().filter(|_| lane.submitted() == mark.number)?;
        if turn.own_event.is_none() {
            turn.own_event = self.backend.new_event(false).ok().map(Arc::new);
        }
        let event = turn.own_event.as_ref().filter(|event| Arc::strong_count(event) == 1)?;
        self.backend.record(**event, lane.raw).ok()?;
        Some((mark, Arc::clone(event)))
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
        if self.is_known_retired(mark) {
            return true;
        }
        let mut ledger = self.ledger();
        if ledger.is_retired(mark) {
            return true;
        }
        #[cfg(any(test, feature = "testing"))]
        if std::mem::take(&mut ledger.planted.fails_wait) {
            return true;
        }
        let log = &mut ledger.logs[mark.lane];
        let known = log.event_after(mark.number).cloned();
        if known.is_none() && log.lane.submitted() < log.last {
            // The driver may be blocked on that stream. The next submit or poll records the event.
            log.owes_event = true;
            return self.fault().is_some();
        }
        drop(ledger);
        let milestone = match known {
            Some((number, event)) => Ok(Some((Mark { number, ..mark }, event))),
            None => self.event_after(mark),
        };
        let polled = milestone.and_then(|it| it.map_or(Ok(true), |it| self.poll(it)));
        polled.map_err(|error| self.latch(error)).unwrap_or(true)
    }

    fn poll(&self, (reached, event): Milestone) -> Result<bool> {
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
