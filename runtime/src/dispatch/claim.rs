//! The right to learn how one piece of work went.

use super::Channel;
use crate::error::Result;
use crate::order::{Mark, Site, Wait};

/// While it lives, the device keeps the work's failure for it, whatever other threads wait for.
///
/// It is made in the same step as the work is queued, and there is no other way to ask for an
/// outcome. Dropping it leaves an unseen failure to the next wait on the stream.
pub struct Claim {
    /// Keeps the lane from getting a new owner.
    channel: Channel,
    mark: Mark,
}

impl Claim {
    /// The work was queued as claimed, and has no other claim.
    #[inline]
    pub(super) fn new(channel: &Channel, mark: Mark) -> Self {
        Self { channel: channel.clone(), mark }
    }

    #[inline]
    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        self.mark
    }

    /// Waits for the work, and tells how it went. The error does not count as seen yet.
    pub fn outcome(&self, wait: Wait, site: Site) -> Result<()> {
        let order = self.channel.order();
        order.wait_at(self.mark, wait, site)?;
        order.failure_of(self.mark).map_or(Ok(()), Err)
    }
}

impl Drop for Claim {
    #[inline]
    fn drop(&mut self) {
        self.channel.order().unclaim(self.mark);
    }
}
