//! Lends any host memory to work in the background. The scope owns the wait, not the guards.

use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::order::{Mark, Site};
use crate::queue::{Mode, Sealed, Target};
use crate::sync::lock;
use crate::transfer::{self, Delivery, HostSource, HostTarget};
use crate::{Completion, DeviceSlice, DeviceSliceMut, Error, Pod, Queue, Result, Stream};

/// A [`Queue`] whose work may use borrowed slices in the background, so that calls return at once.
///
/// What it is lent stays borrowed until the scope ends. Both lifetimes are invariant, or a borrow
/// could be shortened to end while a copy still runs:
///
/// ```compile_fail,E0597
/// # use warplend::prelude::*;
/// # let stream = Device::cpu().stream()?;
/// # let mut buffer = stream.zeros::<u8>(3)?;
/// stream.scope(|s| {
///     let short_lived = vec![1, 2, 3];
///     std::mem::forget(s.upload(&short_lived, &mut buffer)?);
///     Ok(())
/// })?;
/// # Ok::<(), warplend::Error>(())
/// ```
pub struct Scope<'s, 'env: 's> {
    stream: Stream,
    loans: &'s Loans,
    lifetimes: PhantomData<(&'s mut &'s (), &'env mut &'env ())>,
}

/// The work of a scope.
#[derive(Default)]
pub struct Loans {
    streams: Mutex<Vec<Stream>>,
    deliveries: Mutex<Vec<Arc<Delivery>>>,
    /// Background copies hold this for reading, and do nothing once it is true.
    pub(crate) is_over: Arc<RwLock<bool>>,
}

impl Loans {
    pub(crate) fn scope<'s, 'env>(&'s self, stream: &Stream) -> Scope<'s, 'env> {
        let mut streams = lock(&self.streams);
        if !streams
            .iter()
            .any(|known| known.device() == stream.device() && known.lane() == stream.lane())
        {
            streams.push(stream.clone());
        }
        Scope { stream: stream.clone(), loans: self, lifetimes: PhantomData }
    }

    pub(crate) fn add(&self, delivery: Arc<Delivery>) {
        lock(&self.deliveries).push(delivery);
    }

    /// The end of each stream's work.
    pub(crate) fn ends(&self) -> Vec<(Stream, Mark)> {
        let streams = lock(&self.streams).clone();
        streams
            .into_iter()
            .map(|stream| (stream.clone(), stream.device().lock().end_of(stream.lane())))
            .collect()
    }

    /// Waits for all the work. Afterwards nothing touches what was lent, even after a fault.
    pub(crate) fn settle(&self, site: Site) -> Result<()> {
        crate::expr::held::release();
        let mut failure: Option<Error> = None;
        for delivery in std::mem::take(&mut *lock(&self.deliveries)) {
            // A caller who has waited for it knows how it went.
            let is_known = delivery.is_made();
            failure = failure.or(delivery.make(site).err().filter(|_| !is_known));
        }
        for (stream, end) in self.ends() {
            let waited = stream.device().wait_at(end, site);
            failure =
                failure.or(waited.err()).or_else(|| stream.device().lock().unobserved(end, true));
        }
        *self.is_over.write().unwrap_or_else(PoisonError::into_inner) = true;
        failure.map_or(Ok(()), Err)
    }
}

impl Stream {
    /// Runs `body` with a [`Scope`] on this stream, and then waits for the scope's streams, also
    /// after a panic. It gives `body`'s error, or else the first that nobody has seen.
    #[track_caller]
    pub fn scope<'env, R>(
        &self,
        body: impl for<'s> FnOnce(&Scope<'s, 'env>) -> Result<R>,
    ) -> Result<R> {
        let loans = Loans::default();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(&loans.scope(self))));
        let settled = loans.settle(Location::caller());
        let value = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
        settled.map(|()| value).map_err(Error::given)
    }
}

impl Sealed for Scope<'_, '_> {
    fn target(&self) -> Target<'_> {
        Target { stream: &self.stream, mode: Mode::Scoped(self.loans), token: None }
    }
}

impl<'s> Queue<'s> for Scope<'s, '_> {}

impl<'s> Scope<'s, '_> {
    /// The same scope, on another stream.
    #[must_use]
    pub fn on(&self, stream: &Stream) -> Self {
        self.loans.scope(stream)
    }

    /// As [`Stream::upload`].
    #[track_caller]
    pub fn upload<T: Pod, S: HostSource<'s, T>>(
        &self,
        from: S,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'s, S::Returned>> {
        transfer::upload(self.target(), from, to.as_view_mut().0, None)
    }

    /// As [`Stream::download`]. `wait` hands the `&mut` back, for use inside the scope.
    #[track_caller]
    pub fn download<T: Pod, D: ?Sized + Send>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: &'s mut D,
    ) -> Result<Completion<'s, &'s mut D>>
    where
        &'s mut D: HostTarget<'s, T, Returned = ()>,
    {
        struct Lent<D: ?Sized>(*mut D);
        // SAFETY: it stands for a `&mut D`.
        unsafe impl<D: ?Sized + Send> Send for Lent<D> {}
        let lent = Lent(to);
        // SAFETY: the first borrow is used only until the download has ended, and the second is
        // made only after that.
        unsafe {
            Ok(transfer::download(self.target(), from.as_view(), &mut *lent.0, None)?
                .map(move |()| &mut *{ lent }.0))
        }
    }
}

impl std::fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "scope on {:?}", self.stream)
    }
}
