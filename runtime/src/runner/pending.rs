//! A task's outcome, to wait for or to await.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Waker};

use super::{Outcome, Place};
use crate::sync::{lock, wait_while};

type Mailbox<T> = (Mutex<(Option<Outcome<T>>, Option<Waker>)>, Condvar);

/// A task that has been started. It is a future. Dropping it does not stop the task.
pub struct Pending<T> {
    place: Place,
    mailbox: Arc<Mailbox<T>>,
}

impl<T: Send + 'static> Pending<T> {
    pub(super) fn new(start: impl FnOnce(Box<dyn FnOnce(Outcome<T>) + Send>) -> Place) -> Self {
        let mailbox = Arc::<Mailbox<T>>::new((Mutex::new((None, None)), Condvar::new()));
        let posted = Arc::clone(&mailbox);
        let report = move |outcome| {
            let (_, waker) = std::mem::replace(&mut *lock(&posted.0), (Some(outcome), None));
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
    pub fn wait(self) -> Outcome<T> {
        let mut mailbox =
            wait_while(&self.mailbox.1, lock(&self.mailbox.0), |(outcome, _)| outcome.is_none());
        mailbox.0.take().expect("the wait ends only with an outcome")
    }
}

impl<T> Future for Pending<T> {
    type Output = Outcome<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome<T>> {
        let mut mailbox = lock(&self.mailbox.0);
        mailbox.1 = Some(context.waker().clone());
        mailbox.0.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("place", &self.place).finish()
    }
}
