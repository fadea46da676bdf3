//! Points in a stream, for timing and for explicit ordering.

use std::time::Duration;

use super::Stream;
use crate::backend::RawEvent;
use crate::device::Device;
use crate::dispatch::Sealed;
use crate::error::{Error, Result};
use crate::order::{Mark, Wait};

/// A point in a stream. It happens when all work before it has ended.
pub struct Event {
    device: Device,
    raw: RawEvent,
    mark: Mark,
}

impl Stream {
    /// An event after the work queued so far.
    pub fn event(&self) -> Result<Event> {
        let (channel, device) = (self.target().channel, self.device());
        let raw = device.backend().new_event(true)?;
        let mut event = Event { device: device.clone(), raw, mark: channel.last() };
        channel.order().checked(device.backend().record(raw, channel.raw()))?;
        event.mark = channel.enqueue_marker(None)?;
        Ok(event)
    }

    /// Makes later work on this stream wait for `event`. The host goes on.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.order_after(&event.device, event.mark)
    }
}

impl Event {
    /// Whether it has happened.
    pub fn is_done(&self) -> bool {
        self.device.order().is_done(self.mark)
    }

    /// Blocks until it has happened.
    #[track_caller]
    pub fn wait(&self) -> Result<()> {
        self.device.order().wait_for(self.mark, Wait::Event)
    }

    /// Waits for both events, and gives the time on the device from `start` to this one.
    #[track_caller]
    pub fn since(&self, start: &Self) -> Result<Duration> {
        if start.device != self.device {
            return Err(Error::invalid(
                "the two events are on different devices, which have different clocks",
            ));
        }
        start.wait()?;
        self.wait()?;
        self.device.backend().elapsed(start.raw, self.raw)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else has the event.
        unsafe { self.device.backend().destroy_event(self.raw) };
    }
}

impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "event in stream {} on {}", self.mark.lane, self.device)
    }
}
