//! A task's outcome, to wait for or to await.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Waker};

use super::{Outcome, Place};
use crate::device::Device;
use crate::sync::{lock, wait_while};

struct Mailbox<T> {
    outcome: Option<Outcome<T>>,
    is_posted: bool,
    waker: Option<Waker>,
    /// The runner's devices. One of them gets a failure that nobody has taken.
    devices: Arc<[Device]>,
}

impl<T> Mailbox<T> {
    fn take(&mut self) -> Outcome<T> {
        self.outcome.take().expect("a `Pending` was asked again after `poll` had given its outcome")
    }
}

impl<T> Drop for Mailbox<T> {
    fn drop(&mut self) {
        if let Some(Outcome { result: Err(error), place, .. }) = &self.outcome {
            let index = if let Place::Device(index) = *place { index } else { 0 };
            let device = self.devices.get(index).cloned().unwrap_or_else(Device::cpu);
            device.order().ledger().failures.put_back(error);
        }
    }
}

/// A task that has been started. It is a future.
///
/// Dropping it does not stop the task, and leaves a failure to [`Device::synchronize`] on the device
/// where the task ran. For [`Place::Cpu`] that is the runner's first, or with none [`Device::cpu`].
pub struct Pending<T> {
    place: Place,
    mailbox: Arc<(Mutex<Mailbox<T>>, Condvar)>,
}

impl<T: Send + 'static> Pending<T> {
    pub(super) fn new(
        devices: Arc<[Device]>,
        start: impl FnOnce(Box<dyn FnOnce(Outcome<T>) + Send>) -> Place,
    ) -> Self {
        let empty = Mailbox { outcome: None, is_posted: false, waker: None, devices };
        let mailbox = Arc::new((Mutex::new(empty), Condvar::new()));
        let posted = Arc::clone(&mailbox);
        let report = move |outcome| {
            let mut mailbox = lock(&posted.0);
            mailbox.outcome = Some(outcome);
            mailbox.is_posted = true;
            let waker = mailbox.waker.take();
            drop(mailbox);
            posted.1.notify_one();
            waker.into_iter().for_each(Waker::wake);
        };
        Self { place: start(Box::new(report)), mailbox }
    }

    /// Where the task was started. If that is the CPU, it has ended already.
    pub fn place(&self) -> Place {
        self.place
    }

    /// Blocks until the task has ended.
    ///
    /// # Panics
    /// If `poll` has given the outcome already, and with it the task.
    pub fn wait(self) -> Outcome<T> {
        wait_while(&self.mailbox.1, lock(&self.mailbox.0), |mailbox| !mailbox.is_posted).take()
    }
}

impl<T> Future for Pending<T> {
    type Output = Outcome<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome<T>> {
        let mut mailbox = lock(&self.mailbox.0);
        if mailbox.is_posted {
            return Poll::Ready(mailbox.take());
        }
        mailbox.waker = Some(context.waker().clone());
        Poll::Pending
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("place", &self.place).finish()
    }
}
