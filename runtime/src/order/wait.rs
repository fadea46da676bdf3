//! Blocks the host. No lock of the device is held meanwhile.

use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{Mark, Order, Site, Touch};
use crate::error::{ErrorKind, Result};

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

/// For a wait that soundness needs: returning and unwinding would both let the caller go on. A
/// device that has faulted touches no memory any more.
pub(super) fn or_abort(waited: Result<()>, purpose: &str) -> Result<()> {
    waited.inspect_err(|error| {
        if error.kind() != ErrorKind::Fault {
            eprintln!("warplend: cannot {purpose}: {error}");
            std::process::abort();
        }
    })
}

impl Order {
    /// Whether a test has removed this wait.
    #[inline(always)]
    pub fn omits(&self, wait: Wait) -> bool {
        cfg!(any(test, feature = "testing")) && self.ledger().omits(wait)
    }

    /// Waits until the work has ended. It fails only if the device or its driver does.
    ///
    /// A device that has faulted touches no memory any more. After any other error, it still may.
    #[track_caller]
    pub fn wait_for(&self, mark: Mark, wait: Wait) -> Result<()> {
        self.wait_at(mark, wait, Location::caller())
    }

    pub fn wait_at(&self, mark: Mark, wait: Wait, site: Site) -> Result<()> {
        if self.is_known_retired(mark) || self.omits(wait) {
            self.write_timeline();
            return self.check_fault();
        }
        #[cfg(any(test, feature = "testing"))]
        self.ledger().planted.before_wait()?;
        self.as_host_wait(mark.lane, site, || self.checked(self.block_until(mark)))?;
        self.check_fault()
    }

    /// Counts `block` as one wait of the host for a lane, and draws it on the timeline.
    #[inline]
    pub fn as_host_wait<T>(&self, lane: usize, site: Site, block: impl FnOnce() -> T) -> T {
        self.lane(lane).host_waits.fetch_add(1, Relaxed);
        let traced = self.trace.as_ref().map(|trace| (trace, Instant::now()));
        let result = block();
        traced.into_iter().for_each(|(trace, start)| trace.host_wait(start, site));
        result
    }

    pub(super) fn block_until(&self, mark: Mark) -> Result<()> {
        let reached = match self
            .own_event_after(mark)
            .map_or_else(|| self.event_after(mark), |it| Ok(Some(it)))
        {
            Ok(None) => return Ok(()),
            Ok(Some((reached, event))) => self.backend.wait_for_event(*event).map(|()| reached),
            // With no event to be had, the whole stream must do.
            Err(_) => {
                let lane = self.lane(mark.lane);
                lane.wait_until_submitted(mark.number);
                self.backend.wait_for_stream(lane.raw).map(|()| mark)
            }
        };
        reached.map(|reached| self.retire(reached))
    }

    /// Waits for all of a lane's work, since some of it uses memory that is borrowed for this call
    /// alone. That includes work whose submission failed halfway.
    #[track_caller]
    pub fn wait_to_end_borrow(&self, lane: usize, wait: Wait) -> Result<()> {
        let end = self.ledger().end_of(lane);
        or_abort(self.wait_for(end, wait), "wait for work on borrowed memory")
    }

    /// Waits until the host may access these bytes.
    #[track_caller]
    pub fn wait_to_touch(&self, touch: Touch, wait: Wait) -> Result<()> {
        let conflicts = self.ledger().conflicts(&[touch]);
        let site = Location::caller();
        // An error does not spare the other waits.
        conflicts.into_iter().map(|mark| self.wait_at(mark, wait, site)).fold(Ok(()), Result::and)
    }
}
