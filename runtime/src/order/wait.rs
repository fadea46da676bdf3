//! Blocks the host. The lock is not held meanwhile.

use std::panic::Location;
use std::time::Instant;

use super::{LaneKind, Mark, Site, Touch};
use crate::{Device, Result};

impl Device {
    /// Waits until the work has ended. It fails only if the device does.
    #[track_caller]
    pub(crate) fn wait_for(&self, mark: Mark) -> Result<()> {
        self.wait_at(mark, Location::caller())
    }

    pub(crate) fn wait_at(&self, mark: Mark, site: Site) -> Result<()> {
        let mut state = self.lock();
        if state.is_retired(mark) {
            return state.check_fault();
        }
        let lane = &state.lanes[mark.lane];
        let (raw, has_event) =
            (lane.raw, lane.events.back().is_some_and(|&(number, _)| number >= mark.number));
        // Waiting for the whole stream spares an event.
        let event = (has_event || lane.last > mark.number || lane.kind == LaneKind::Foreign)
            .then(|| state.event_after(mark));
        let event = state.checked(event.transpose())?;
        state.stats.host_waits += 1;
        let start = state.trace.is_some().then(Instant::now);
        drop(state);
        let waited = match &event {
            Some((_, event)) => self.backend().wait_for_event(**event),
            None => self.backend().wait_for_stream(raw),
        };
        let mut state = self.lock();
        state.checked(waited)?;
        state.retire(Mark { number: event.map_or(mark.number, |(number, _)| number), ..mark });
        if let (Some(trace), Some(start)) = (&mut state.trace, start) {
            trace.host_wait(start, site);
        }
        state.check_fault()
    }

    /// Waits until the host may access these bytes.
    #[track_caller]
    pub(crate) fn wait_to_touch(&self, touch: Touch) -> Result<()> {
        let (conflicts, site) = (self.lock().conflicts(&[touch]), Location::caller());
        conflicts.into_iter().map(|mark| self.wait_at(mark, site)).fold(Ok(()), Result::and)
    }
}
