//! Points in a stream, for timing and for explicit ordering.

use std::time::Duration;

use super::Stream;
use crate::backend::RawEvent;
use crate::device::Device;
use crate::dispatch::Sealed;
use crate::error::{Error, Result};
use crate::order::{Mark, Wait};

/// A point in a stream. It happens when all work before it has ended.
///
/// Use two events to time work on the device. The host's clock would measure only how long the work
/// took to queue. An event can also [order](Stream::wait_for) streams whose work shares no buffer.
/// To learn whether work has succeeded, wait for its [`Completion`](crate::Completion) instead.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = stream.scratch::<f32>(1 << 16)?;
/// let start = stream.event()?;
/// let filled = stream.fill(&mut x, 1.0)?;
/// let end = stream.event()?;
/// println!("the fill took {:?}", end.since(&start)?);
/// assert!(filled.is_done());
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Making an event takes a few calls of the driver. [`wait`](Self::wait) and [`since`](Self::since)
/// block the host, while [`is_done`](Self::is_done) and dropping it do not.
pub struct Event {
    device: Device,
    raw: RawEvent,
    mark: Mark,
}

impl Stream {
    /// An event after the work queued so far.
    ///
    /// # Errors
    /// A [device error](Device#errors), if the driver cannot make or record the event.
    pub fn event(&self) -> Result<Event> {
        let channel = self.target().channel;
        let device = self.device();
        let raw = device.backend().new_event(true)?;
        let mut event = Event { device: device.clone(), raw, mark: channel.last() };
        channel.order().checked(device.backend().record(raw, channel.raw()))?;
        event.mark = channel.enqueue_marker(None)?;
        Ok(event)
    }

    /// Makes later work on this stream wait for `event`. The host goes on.
    ///
    /// # Errors
    /// `InvalidInput` if the event belongs to another device, or a [device error](Device#errors).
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
    ///
    /// # Errors
    /// Only a [device error](Device#errors). An event also happens after work that has failed, and
    /// does not report that.
    #[track_caller]
    pub fn wait(&self) -> Result<()> {
        self.device.order().wait_for(self.mark, Wait::Event)
    }

    /// Waits for both events, and gives the time on the device from `start` to this one.
    ///
    /// The time is zero if `start` happened later.
    ///
    /// # Errors
    /// `InvalidInput` if the events belong to different devices, or a [device
    /// error](Device#errors).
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
