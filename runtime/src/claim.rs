//! The right to learn how one piece of work went.

use crate::order::{Mark, Site, Wait};
use crate::{Result, Stream};

/// While it lives, the device keeps the work's failure for it, whatever other threads wait for.
///
/// It is made in the same step as the work is queued, and there is no other way to ask for an
/// outcome. Dropping it leaves an unseen failure to the next wait on the stream.
pub struct Claim {
    /// Keeps the lane from getting a new owner.
    stream: Stream,
    mark: Mark,
}

impl Claim {
    /// The work was queued as claimed, and has no other claim.
    #[inline]
    pub fn new(stream: &Stream, mark: Mark) -> Self {
        Self { stream: stream.clone(), mark }
    }

    #[inline]
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        self.mark
    }

    /// Waits for the work, and tells how it went. The error does not count as seen yet.
    pub fn outcome(&self, wait: Wait, site: Site) -> Result<()> {
        let device = self.stream.device();
        device.wait_at(self.mark, wait, site)?;
        device.lock().failures.of(self.mark).map_or(Ok(()), Err)
    }
}

impl Drop for Claim {
    #[inline]
    fn drop(&mut self) {
        self.stream.device().lock().unclaim(self.mark);
    }
}
