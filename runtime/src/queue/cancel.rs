//! Cancellation.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Queue, Stream};
use crate::backend::Space;
use crate::device::Device;
use crate::dispatch::{Route, Sealed};
use crate::error::Result;
use crate::memory::Allocation;
use crate::pool::Taker;

/// Cancels the launches and replays that were queued with it. Clones are the same token.
///
/// Dropping a [`Completion`](crate::Completion) never stops its work. If a result may turn out not
/// to be needed, queue the work on [`Stream::cancellable`], and call [`cancel`](Self::cancel) from
/// any thread.
///
/// Launches and replays that have not started are skipped, and a running kernel can poll
/// [`Thread::is_cancelled`](crate::Thread::is_cancelled). Their `wait` gives an error of kind
/// `Cancelled`, and their outputs are [poisoned](crate::Error#poison). Work that ran to its end is
/// not affected.
///
/// # Examples
/// ```
/// use warplend::ErrorKind;
/// use warplend::prelude::*;
///
/// let device = Device::auto()?;
/// let stream = device.stream()?;
/// let token = device.cancel_token()?;
/// let mut x = stream.scalar(1u32)?;
///
/// token.cancel();
/// let done = (&x + 1).eval_into(&stream.cancellable(&token), &mut x)?;
/// assert_eq!(done.wait().unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A token is a flag in pinned memory. Cancelling sets it, and does not wait for the work to stop.
/// On a GPU, each launch with a token is preceded by a tiny kernel that reads the flag. Launches
/// with no token pay nothing.
#[derive(Clone)]
pub struct CancelToken(Arc<Allocation>);

impl Device {
    /// A token for work on this device.
    ///
    /// # Errors
    /// `OutOfMemory` if the [limit on pinned memory](Self::set_pinned_limit) leaves no room for its
    /// flag, or a [device error](Device#errors).
    pub fn cancel_token(&self) -> Result<CancelToken> {
        let token = CancelToken(self.allocate(Space::Pinned, size_of::<u32>(), Taker::Host)?);
        token.word().store(0, Ordering::Relaxed);
        Ok(token)
    }
}

impl CancelToken {
    fn word(&self) -> &AtomicU32 {
        // SAFETY: the token owns the word, which is only ever accessed atomically.
        unsafe { AtomicU32::from_ptr(self.0.address as *mut u32) }
    }

    pub(crate) fn flag(&self) -> &Arc<Allocation> {
        &self.0
    }

    /// Cancels, for good.
    pub fn cancel(&self) {
        self.word().store(1, Ordering::SeqCst);
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.word().load(Ordering::Relaxed) != 0
    }
}

/// A stream whose launches and replays a [`CancelToken`] can cancel.
///
/// [`Stream::cancellable`] makes one. The fills and copies that it is given run in any case.
#[derive(Clone, Copy, Debug)]
pub struct Cancellable<'a> {
    stream: &'a Stream,
    token: &'a CancelToken,
}

impl Stream {
    /// This stream, as a queue for launches and replays that `token` can cancel.
    pub fn cancellable<'a>(&'a self, token: &'a CancelToken) -> Cancellable<'a> {
        Cancellable { stream: self, token }
    }
}

impl Sealed<'_> for Cancellable<'_> {
    fn route(&self) -> Route<'_> {
        self.stream.route().cancelled_by(self.token.flag())
    }
}

impl Queue<'_> for Cancellable<'_> {}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}
