//! The guard of queued work.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::Delivery;
use crate::backend::PROGRESS;
use crate::dispatch::{Channel, Claim, Due};
use crate::error::{Error, Moment, Result};
use crate::order::{Mark, Order, Site, Wait};
use crate::sync::modelled::{Mutex, lock};

/// For so long, a future asks to be polled again at once: short work ends before another thread
/// could wake it. The model checker has no clock, so unit tests use zero.
const EAGER: Duration = Duration::from_micros(if cfg!(test) { 0 } else { 50 });

/// Work that has been queued. It borrows the host memory that the work was given.
///
/// A launch or a copy returns before the device has done it, and gives you a completion, much as
/// spawning a thread gives a `JoinHandle`. [`wait`](Self::wait) or `.await` gives the outcome, and
/// [`on_done`](Self::on_done) passes it to a callback. `'h` is the borrow of the host memory, and
/// `T` is what success gives, such as a downloaded `Vec`.
///
/// You need not keep it. Dropping it never cancels the work, and later work on the same buffers
/// still runs after it. Leaking it is safe, but results for borrowed host memory may then never
/// arrive.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let buffer = stream.buffer_from(&[1, 2, 3])?;
/// let mut host = vec![0; 3];
/// let done = stream.download(&buffer, &mut host)?;
/// // The host is free to do other things here.
/// done.wait()?;
/// assert_eq!(host, [1, 2, 3]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// Until then the download has yet to write `host`, so freeing it would be a use after free. The
/// borrow makes that a compile error:
///
/// ```compile_fail,E0505
/// # use warplend::prelude::*;
/// # let stream = Device::auto()?.stream()?;
/// # let buffer = stream.buffer_from(&[1, 2, 3])?;
/// let mut host = vec![0; 3];
/// let done = stream.download(&buffer, &mut host)?;
/// drop(host); // error: cannot move out of `host` because it is borrowed
/// done.wait()?;
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// `wait` blocks the thread. On a GPU it spins at first and then sleeps, so a long wait takes
/// little CPU time. It may also wait for later work that the stream was given before the wait
/// began. The result of a [staged](crate::Stream#cost) download is copied into place by `wait`, or
/// by the last poll.
///
/// Dropping a completion does not block, unless the work writes borrowed host memory outside a
/// [`Scope`](crate::Scope). Then the drop waits, as `wait` would.
///
/// # Errors
/// A *failure of the work* is known only once the work has run, so it comes from the wait. It has
/// one of these [kinds](crate::ErrorKind):
///
/// - `KernelPanic` if a kernel panicked, or an [`Expr`](crate::Expr) divided an integer by zero.
/// - `Cancelled` if a [`CancelToken`](crate::CancelToken) stopped the work.
/// - `Check` if the [checked CPU](crate::Device::cpu_checked) found a race, or the CPU found that a
///   kernel's threads could not go on.
/// - `OutOfMemory` if the CPU had no room for the stacks of a kernel's threads.
/// - That of an earlier failure, if the work read memory that this had [poisoned](Error#poison).
///
/// A wait can also give a [device error](crate::Device#errors). If a completion is dropped, its
/// failure goes to the next `wait` or `synchronize` on its stream, unless someone has seen it by
/// then.
///
/// # Panics
/// Dropping it panics if the work has failed and so left borrowed host memory unwritten, unless
/// this thread is unwinding, or has been given an error since the work was queued. Polling it
/// panics once it has given its value.
pub struct Completion<'h, T = ()> {
    /// `None` if nothing was queued, or once the outcome has been given.
    pending: Option<Pending>,
    value: Value<'h, T>,
    borrow: PhantomData<&'h ()>,
}

struct Pending {
    work: Work,
    queued: Moment,
    site: Site,
    /// The watch takes the waker when it fires.
    waker: Option<Arc<Mutex<Option<Waker>>>>,
    first_poll: Option<Instant>,
}

enum Work {
    OnDevice(Claim),
    /// Its host memory is owned, or is a scope's, so the guard may go at any time.
    ToHost(Arc<Delivery>),
    /// A dropped guard must make the delivery, since its borrow ends.
    ToBorrowed(Arc<Delivery>),
}

enum Value<'h, T> {
    Ready(T),
    Later(Box<dyn FnOnce() -> Result<T> + Send + 'h>),
    /// `poll` has given this error, and whoever asks again gets it too.
    Failed(Error),
    Taken,
}

impl Pending {
    #[inline]
    #[track_caller]
    fn new(work: Work) -> Self {
        Self {
            work,
            queued: Moment::now(),
            site: Location::caller(),
            waker: None,
            first_poll: None,
        }
    }

    fn channel(&self) -> &Channel {
        match &self.work {
            Work::OnDevice(claim) => claim.channel(),
            Work::ToHost(delivery) | Work::ToBorrowed(delivery) => &delivery.channel,
        }
    }

    fn order(&self) -> &Arc<Order> {
        self.channel().order()
    }

    fn end(&self) -> Mark {
        match &self.work {
            Work::OnDevice(claim) => claim.mark(),
            Work::ToHost(delivery) | Work::ToBorrowed(delivery) => delivery.end,
        }
    }

    fn own_outcome(&self, site: Site) -> Result<()> {
        match &self.work {
            Work::OnDevice(claim) => claim.outcome(Wait::Completion, site),
            // SAFETY: the completion that this belongs to holds the borrow.
            Work::ToHost(delivery) | Work::ToBorrowed(delivery) => unsafe { delivery.make(site) },
        }
    }

    /// The work's own failure, or else an earlier one on its stream that nobody else will report.
    fn outcome(self, site: Site) -> Result<()> {
        let own = self.own_outcome(site).err().map(Error::given);
        if let Work::ToHost(delivery) = &self.work {
            delivery.end_claims();
        }
        let Some(error) = own.or_else(|| self.order().report_unclaimed(self.end())) else {
            return Ok(());
        };
        // The body may have passed the completion to another thread.
        if let Some(scoped) = self.channel().scoped() {
            scoped.body.give(&error);
        }
        Err(error)
    }

    /// Has `waker` woken when the work ends, in place of any earlier one.
    fn wake_at_end(&mut self, waker: &Waker) {
        // If only this thread can end a hold, it must keep polling.
        let is_needed = self.order().backend().holds_any() && PROGRESS.get().is_some();
        if is_needed || self.first_poll.get_or_insert_with(Instant::now).elapsed() < EAGER {
            return waker.wake_by_ref();
        }
        let slot = Arc::clone(self.waker.get_or_insert_default());
        let earlier = lock(&slot).replace(waker.clone());
        // An error of the driver fires a watch early, so there may be need of several.
        if earlier.is_none() {
            let wake = move || {
                let current = lock(&slot).take();
                current.into_iter().for_each(Waker::wake);
            };
            self.order().watch(self.end(), Box::new(wake));
        }
    }

    #[inline(never)]
    fn deliver_on_drop(&self) {
        // Finding a fault counts as being given an error, so this is asked first.
        let is_excused = self.queued.error_given_since() || std::thread::panicking();
        if let Err(error) = self.own_outcome(self.site)
            && !is_excused
        {
            panic!(
                "the work queued at {} failed and left host memory unwritten, and its `Completion` was dropped; call `wait` to handle this: {}",
                self.site,
                error.given()
            );
        }
    }
}

impl Completion<'_> {
    #[inline]
    #[track_caller]
    pub(crate) fn new(claim: Option<Claim>) -> Self {
        match claim {
            Some(claim) => Self::of(Some(Pending::new(Work::OnDevice(claim)))),
            None => Self::of(None),
        }
    }

    #[track_caller]
    pub(crate) fn delivering(delivery: Arc<Delivery>, on_drop: bool) -> Self {
        let work = if on_drop { Work::ToBorrowed(delivery) } else { Work::ToHost(delivery) };
        Self::of(Some(Pending::new(work)))
    }

    #[inline]
    fn of(pending: Option<Pending>) -> Self {
        Self { pending, value: Value::Ready(()), borrow: PhantomData }
    }
}

impl<'h, T> Completion<'h, T> {
    /// One that has no value to give. Waiting gives `error`, and dropping it is silent.
    #[doc(hidden)]
    pub fn without_value(error: Error) -> Self {
        Self { pending: None, value: Value::Failed(error), borrow: PhantomData }
    }

    /// Blocks until the work has ended.
    ///
    /// # Errors
    /// The [failure of the work](Self#errors), or a [device error](crate::Device#errors). If the
    /// work went well, the error of earlier work on the stream whose completion was dropped is
    /// given instead, so that no failure goes unseen.
    ///
    /// # Panics
    /// If polling it as a future has given its value already.
    #[track_caller]
    pub fn wait(mut self) -> Result<T> {
        self.finish(Location::caller())
    }

    pub(crate) fn wait_at(mut self, site: Site) -> Result<T> {
        self.finish(site)
    }

    fn finish(&mut self, site: Site) -> Result<T> {
        let outcome = self.pending.take().map_or(Ok(()), |pending| pending.outcome(site));
        let value = std::mem::replace(&mut self.value, Value::Taken);
        outcome.and_then(|()| value.get()).inspect_err(|error| {
            self.value = Value::Failed(error.clone());
        })
    }

    /// Whether the device has ended the work, so that `wait` has at most a last copy to make.
    pub fn is_done(&self) -> bool {
        self.pending.as_ref().is_none_or(|pending| pending.order().is_done(pending.end()))
    }

    /// Changes the value that success gives.
    pub fn map<U>(mut self, change: impl FnOnce(T) -> U + Send + 'h) -> Completion<'h, U>
    where
        T: Send + 'h,
    {
        let value = std::mem::replace(&mut self.value, Value::Taken);
        Completion {
            pending: self.pending.take(),
            value: Value::Later(Box::new(move || value.get().map(change))),
            borrow: PhantomData,
        }
    }

    pub(crate) fn giving<U>(mut self, value: U) -> Completion<'h, U> {
        Completion { pending: self.pending.take(), value: Value::Ready(value), borrow: PhantomData }
    }
}

impl<T> Value<'_, T> {
    fn get(self) -> Result<T> {
        match self {
            Self::Ready(value) => Ok(value),
            Self::Later(make) => make(),
            Self::Failed(error) => Err(error.given()),
            Self::Taken => panic!("a `Completion` was polled after it had ended"),
        }
    }
}

impl<T: Send + 'static> Completion<'static, T> {
    /// Calls `callback` with the outcome, on a thread of the runtime's, also after a failure.
    ///
    /// The device's other callbacks and futures wait while it runs. So keep it short, and never
    /// block it on one of those, which would never end. Any number may be pending: nothing slows a
    /// caller whose callbacks fall behind. If nothing was queued, it is called at once.
    pub fn on_done(self, callback: impl FnOnce(Result<T>) + Send + 'static) {
        match self.pending.as_ref().map(|pending| (Arc::clone(pending.order()), pending.end())) {
            Some((order, end)) => order.watch(end, Box::new(move || callback(self.wait()))),
            None => callback(self.wait()),
        }
    }
}

impl<T> Unpin for Completion<'_, T> {}

impl<T> Future for Completion<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let is_done = self.is_done();
        match &mut self.pending {
            Some(pending) if !is_done => {
                pending.wake_at_end(context.waker());
                Poll::Pending
            }
            pending => {
                let site = pending.as_ref().map_or(Location::caller(), |pending| pending.site);
                Poll::Ready(self.finish(site))
            }
        }
    }
}

impl<T> Drop for Completion<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(pending @ Pending { work: Work::ToBorrowed(_), .. }) = &self.pending {
            pending.deliver_on_drop();
        }
    }
}

impl<T> fmt::Debug for Completion<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").field("is_done", &self.is_done()).finish()
    }
}

/// Waits for every one, even after a failure, and gives each outcome in order.
///
/// A loop of `done.wait()?` would stop at the first failure, and drop the other completions. Use
/// this for independent pieces of work, to learn which of them have succeeded. Each outcome is what
/// [`Completion::wait`] would give.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let one = stream.scalar(1u32)?;
/// let broken = (&one / 0).eval(&stream)?;
/// let outcomes = warplend::wait_all([stream.read(&broken)?, stream.read(&one)?]);
/// assert!(outcomes[0].is_err());
/// assert_eq!(outcomes[1].as_ref().ok(), Some(&1));
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It exhausts the iterator before it waits, so work that the iterator queues can overlap. It then
/// blocks until all the work has ended.
///
/// # Panics
/// If polling one of them as a future has given its value already.
#[track_caller]
pub fn wait_all<'h, T>(completions: impl IntoIterator<Item = Completion<'h, T>>) -> Vec<Result<T>> {
    let site = Location::caller();
    // The iterator may queue the work, and all of that should be queued before the first wait.
    let all: Vec<_> = completions.into_iter().collect();
    all.into_iter().map(|mut completion| completion.finish(site)).collect()
}
