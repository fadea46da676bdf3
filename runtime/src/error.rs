//! The one error type.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};

use crate::sync::{lock, modelled};

/// The result of anything in warplend that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong, as [`Error::kind`] tells it.
///
/// Match on it to decide what to do next: after `OutOfMemory` a smaller request may succeed, while
/// after `Fault` nothing will. More kinds may be added, so a `match` needs a wildcard.
///
/// # Examples
/// ```
/// use warplend::ErrorKind;
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let buffer = match stream.zeros::<u8>(1 << 60) {
///     Err(error) if error.kind() == ErrorKind::OutOfMemory => stream.zeros(1 << 10)?,
///     other => other?,
/// };
/// assert_eq!(buffer.len(), 1 << 10);
/// # Ok::<(), warplend::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The arguments of a call do not fit each other, or the device. Nothing was queued.
    InvalidInput,
    /// There is too little device, pinned or host memory.
    OutOfMemory,
    /// There is no usable driver, or no such device.
    Unavailable,
    /// This device, driver or queue cannot do it.
    Unsupported,
    /// A kernel panicked, or the data was computed from the output of one that did.
    KernelPanic,
    /// A runner's task panicked on the host.
    TaskPanic,
    /// The CPU's checker (`WARPLEND_CHECK=1`) found a race, a divergent barrier or a deadlock.
    /// Without the checker, the last two are a [`KernelPanic`](Self::KernelPanic).
    Check,
    /// The work was cancelled, or the data was computed from the output of work that was.
    Cancelled,
    /// The hardware faulted. The device is unusable until the process ends.
    Fault,
    /// Any other failure of the driver or the operating system.
    Driver,
}

/// A failure, with a [kind](Self::kind) and a message that names its cause and its remedy.
///
/// Work runs after the call that queues it has returned, so an error can arrive at two times. The
/// call itself refuses what it can see is wrong, such as buffers of different lengths. What goes
/// wrong on the device, such as a kernel's panic, comes from a later
/// [wait](crate::Completion#errors).
///
/// # Poison
/// The device memory that failed work was to write is *poisoned*: it carries the error. Work that
/// reads it fails with the same error, and poisons its own outputs in turn. So it is enough to
/// check the last result of a chain of work. Memory is cured when it is overwritten, as by a fill,
/// a copy, or a launch with [`write_only`](crate::write_only).
///
/// # Examples
/// ```
/// use warplend::ErrorKind;
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let zero = stream.scalar(0u32)?;
/// let mut quotient = (1 / &zero).eval(&stream)?; // The call succeeds, and the work fails.
/// let sum = (&quotient + 1).eval(&stream)?;
/// assert_eq!(sum.get().unwrap_err().kind(), ErrorKind::KernelPanic);
///
/// stream.set(&mut quotient, 7)?; // This cures it.
/// assert_eq!(quotient.get()?, 7);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It is one pointer wide, and clones share the message.
#[derive(Clone)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    message: String,
    is_seen: AtomicBool,
    /// The scopes whose bodies have been given it.
    given_to: Mutex<Vec<Weak<()>>>,
    buffers: Mutex<Vec<Box<dyn Any + Send>>>,
}

/// Ticks whenever any thread is given an error.
static CLOCK: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static LAST_GIVEN: Cell<u64> = const { Cell::new(0) };
}

modelled::thread_local! {
    /// The bodies that this thread is inside of.
    static BODIES: RefCell<Vec<Body>> = const { RefCell::new(Vec::new()) };
}

/// The user's code in one scope. A thread would not do in its place, since tasks share threads.
#[derive(Clone, Default)]
pub(crate) struct Body(Arc<()>);

impl Body {
    /// Every error that this thread is given during `code` is given to this body.
    pub fn run<R>(&self, code: impl FnOnce() -> R) -> R {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                let _ = BODIES.try_with(|bodies| bodies.borrow_mut().pop());
            }
        }
        let _ = BODIES.try_with(|bodies| bodies.borrow_mut().push(self.clone()));
        let _leave = Leave;
        code()
    }

    pub fn give(&self, error: &Error) {
        let mut bodies = lock(&error.0.given_to);
        // Poison can keep an error for longer than any number of scopes.
        bodies.retain(|body| body.strong_count() > 0 && !self.is(body));
        bodies.push(Arc::downgrade(&self.0));
    }

    pub fn was_given(&self, error: &Error) -> bool {
        lock(&error.0.given_to).iter().any(|body| self.is(body))
    }

    fn is(&self, other: &Weak<()>) -> bool {
        other.as_ptr() == Arc::as_ptr(&self.0)
    }
}

/// A moment, after which this thread may be given an error.
#[derive(Clone, Copy)]
pub(crate) struct Moment(u64);

impl Moment {
    #[inline]
    pub fn now() -> Self {
        Self(CLOCK.load(Relaxed))
    }

    pub fn error_given_since(self) -> bool {
        LAST_GIVEN.get() > self.0
    }
}

impl Error {
    /// An error of a library built on warplend.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::deferred(kind, message).given()
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// An error that the caller has yet to be told of.
    pub(crate) fn deferred(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Inner {
            kind,
            message: message.into(),
            is_seen: false.into(),
            given_to: Mutex::default(),
            buffers: Mutex::default(),
        }))
    }

    /// Notes that the caller is about to get this error.
    pub(crate) fn given(self) -> Self {
        self.0.is_seen.store(true, Relaxed);
        LAST_GIVEN.set(CLOCK.fetch_add(1, Relaxed) + 1);
        let _ = BODIES.try_with(|bodies| bodies.borrow().iter().for_each(|body| body.give(&self)));
        self
    }

    /// Whether any caller has been given it.
    pub(crate) fn is_seen(&self) -> bool {
        self.0.is_seen.load(Relaxed)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The same failure, as one that no caller has been given.
    pub(crate) fn unseen_copy(&self) -> Self {
        Self::deferred(self.kind(), &*self.0.message)
    }

    /// The same failure, carrying what a refused call was given to own.
    pub(crate) fn returning(self, buffers: impl IntoIterator<Item = Box<dyn Any + Send>>) -> Self {
        let own = self.unseen_copy().given();
        lock(&own.0.buffers).extend(buffers);
        own
    }

    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Takes back an owned `Vec` or `Pinned` that a refused call was given.
    ///
    /// # Examples
    /// ```
    /// # use warplend::prelude::*;
    /// # let stream = Device::auto()?.stream()?;
    /// let mut too_short = stream.zeros::<u8>(2)?;
    /// let error = stream.upload(vec![1, 2, 3], &mut too_short).unwrap_err();
    /// assert_eq!(error.take_buffer(), Some(vec![1u8, 2, 3]));
    /// # Ok::<(), warplend::Error>(())
    /// ```
    pub fn take_buffer<B: Any>(&self) -> Option<B> {
        let mut buffers = lock(&self.0.buffers);
        let index = buffers.iter().position(|buffer| buffer.is::<B>())?;
        buffers.remove(index).downcast().ok().map(|buffer| *buffer)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// `main` prints this form, so it is written for people.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {}
