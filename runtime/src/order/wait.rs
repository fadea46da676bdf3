//! Blocks the host. The lock is not held meanwhile.

use std::panic::Location;
use std::time::Instant;

use super::{LaneKind, Mark, Site, State, Touch};
use crate::{Device, ErrorKind, Result};

macro_rules! waits {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Every place where a stream or the host waits. Tests remove each in turn, to show that
        /// they would notice.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Wait {
            $($(#[$doc])* $name,)*
        }

        #[cfg(feature = "testing")]
        impl Wait {
            /// All of them.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

waits! {
    /// A reader waits for a writer on another stream.
    ReadAfterWrite,
    /// A writer waits for a reader on another stream.
    WriteAfterRead,
    /// A writer waits for a writer on another stream.
    WriteAfterWrite,
    /// A stream waits for another that it joins, or for an event.
    Join,
    /// A stream waits for the host's half of a background copy.
    BackgroundCopy,
    /// The next owner of device memory waits for the work of the last.
    Reuse,
    /// Pinned memory gets a new owner only after the work of the last.
    PinnedReuse,
    /// Memory that is not from a pool is released only after its work.
    Release,
    /// Reading a `Pinned` waits for its downloads.
    PinnedRead,
    /// Writing a `Pinned` waits for all its copies.
    PinnedWrite,
    /// A `Completion` waits for work that leaves nothing to do on the host.
    Completion,
    /// A download is waited for before it is copied out of staging, or handed back.
    Delivery,
    /// The same, for the part of a download that is copied out while the rest arrives.
    FirstPart,
    /// A staging block is sent before it is filled again.
    UploadChunk,
    /// A staging block has arrived before it is emptied.
    DownloadChunk,
    /// A copy with no staging ends inside its call.
    UnstagedCopy,
    /// A launch on borrowed memory, with no copy of it, ends inside its call.
    LaunchInPlace,
    /// A scope ends after its work.
    Scope,
    /// `Event::wait`.
    Event,
    /// `Stream::synchronize`.
    Stream,
    /// `Device::synchronize`.
    Device,
    /// No data depends on it. It makes room, or keeps a later call from blocking in a worse place.
    Pacing,
}

impl State {
    /// Whether a test has removed this wait.
    #[inline(always)]
    pub fn omits(&self, _wait: Wait) -> bool {
        #[cfg(any(test, feature = "testing"))]
        if self.planted.omitted_wait == Some(_wait) {
            return true;
        }
        false
    }
}

impl Device {
    /// Whether a test has removed this wait.
    #[inline(always)]
    pub(crate) fn omits(&self, wait: Wait) -> bool {
        cfg!(any(test, feature = "testing")) && self.lock().omits(wait)
    }

    /// Waits until the work has ended. It fails only if the device or its driver does.
    ///
    /// A device that has faulted touches no memory any more. After any other error, it still may.
    #[track_caller]
    pub(crate) fn wait_for(&self, mark: Mark, wait: Wait) -> Result<()> {
        self.wait_at(mark, wait, Location::caller())
    }

    pub(crate) fn wait_at(&self, mark: Mark, wait: Wait, site: Site) -> Result<()> {
        let mut state = self.lock();
        if state.is_retired(mark) || state.omits(wait) {
            return state.check_fault();
        }
        #[cfg(any(test, feature = "testing"))]
        state.planted.before_wait()?;
        let lane = &state.lanes[mark.lane];
        let raw = lane.raw;
        let has_event = lane.events.back().is_some_and(|&(number, _)| number >= mark.number);
        // Waiting for the whole stream spares an event, and also serves if none can be had.
        let wants_event = has_event || lane.last > mark.number || lane.kind == LaneKind::Foreign;
        let event = wants_event.then(|| state.event_after(mark).ok()).flatten();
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

    /// Waits for all of a lane's work, since some of it uses memory that is borrowed for this call
    /// alone. That includes work whose submission failed halfway.
    #[track_caller]
    pub(crate) fn wait_to_end_borrow(&self, lane: usize, wait: Wait) -> Result<()> {
        let end = self.lock().end_of(lane);
        self.wait_for(end, wait).inspect_err(|error| {
            if error.kind() != ErrorKind::Fault {
                // Returning and unwinding would both end the borrow.
                eprintln!("warplend: cannot wait for work on borrowed memory: {error}");
                std::process::abort();
            }
        })
    }

    /// Waits until the host may access these bytes.
    #[track_caller]
    pub(crate) fn wait_to_touch(&self, touch: Touch, wait: Wait) -> Result<()> {
        let conflicts = self.lock().conflicts(&[touch], |_, _| true);
        let site = Location::caller();
        // An error does not spare the other waits.
        conflicts.into_iter().map(|mark| self.wait_at(mark, wait, site)).fold(Ok(()), Result::and)
    }
}
