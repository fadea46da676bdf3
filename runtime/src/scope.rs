//! Lends any host memory to work in the background. The scope owns the wait, not the guards.

use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Arc, PoisonError};

use crate::error::Body;
use crate::order::{Mark, ScopeId, Site, Wait};
use crate::queue::{Mode, Sealed, Target};
use crate::sync::modelled::{Mutex, RwLock, lock};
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

/// The work of a scope. Once it is dropped, however that comes about, nothing touches what was lent.
#[derive(Default)]
pub struct Loans {
    body: Body,
    streams: Mutex<Vec<(Stream, ScopeId)>>,
    deliveries: Mutex<Vec<Arc<Delivery>>>,
    /// Background copies hold this for reading, and do nothing once it is true.
    pub(crate) is_over: Arc<RwLock<bool>>,
}

impl Loans {
    /// Runs the scope's body, and queues what that has held back.
    pub(crate) fn run<'s, 'env: 's, R>(
        &'s self,
        stream: &Stream,
        body: impl FnOnce(&Scope<'s, 'env>) -> R,
    ) -> R {
        self.body.run(|| {
            let outcome = body(&self.scope(stream));
            crate::expr::held::release();
            outcome
        })
    }

    fn scope<'s, 'env>(&'s self, stream: &Stream) -> Scope<'s, 'env> {
        let mut streams = lock(&self.streams);
        let is_same =
            |known: &Stream| known.device() == stream.device() && known.lane() == stream.lane();
        let index = streams.iter().position(|(known, _)| is_same(known)).unwrap_or_else(|| {
            let id = stream.device().lock().failures.open_scope(self.body.clone());
            streams.push((stream.for_scope(id, self.body.clone()), id));
            streams.len() - 1
        });
        Scope { stream: streams[index].0.clone(), loans: self, lifetimes: PhantomData }
    }

    pub(crate) fn add(&self, delivery: Arc<Delivery>) {
        let mut deliveries = lock(&self.deliveries);
        if deliveries.len() == deliveries.capacity() {
            // Asking one that still has a completion could block, while another thread makes it.
            deliveries.retain(|it| Arc::strong_count(it) > 1 || !it.is_made());
            // As many again are added before the next sweep.
            let kept = deliveries.len();
            deliveries.reserve(kept);
        }
        deliveries.push(delivery);
    }

    /// The end of each stream's work.
    pub(crate) fn ends(&self) -> Vec<(Stream, Mark)> {
        let end_of = |stream: &Stream| stream.device().lock().end_of(stream.lane());
        lock(&self.streams).iter().map(|(stream, _)| (stream.clone(), end_of(stream))).collect()
    }

    /// Waits for all the work, and gives the first failure of a download or of a wait. It runs none
    /// of the user's code.
    ///
    /// # Safety
    /// What was lent is still borrowed.
    unsafe fn wait(&self, site: Site) -> Option<Error> {
        let mut failure = None;
        // A caller who has waited for one knows how it went.
        for delivery in lock(&self.deliveries).iter().filter(|delivery| !delivery.is_made()) {
            // SAFETY: the caller promises the memory.
            failure = failure.or(unsafe { delivery.make(site) }.err());
        }
        for (stream, end) in self.ends() {
            failure = failure.or(stream.device().wait_at(end, Wait::Scope, site).err());
        }
        self.end_loans();
        failure
    }

    /// Waits for all the work. It gives the error of `body`, or else the first of the work.
    ///
    /// # Safety
    /// What was lent is still borrowed.
    pub(crate) unsafe fn settle<R>(&self, body: Result<R>, site: Site) -> Result<R> {
        // SAFETY: the caller promises it.
        let failure = unsafe { self.wait(site) };
        // Only the error that is returned counts as seen. Others stay for later waits.
        let value = body?;
        let streams = lock(&self.streams);
        let own = |(stream, id): &(Stream, ScopeId)| stream.device().lock().failures.unhandled(*id);
        let unowned = |(stream, _): &(Stream, ScopeId)| {
            let mut state = stream.device().lock();
            let end = state.end_of(stream.lane());
            state.failures.report_unowned(end)
        };
        failure
            .or_else(|| streams.iter().find_map(own))
            .or_else(|| streams.iter().find_map(unowned))
            .map_or(Ok(value), |error| Err(error.given()))
    }

    /// Leaves the failures that `settle` did not give to their devices, and not to their streams.
    pub(crate) fn orphan_failures(&self) {
        // Their claims would keep failures on the streams.
        lock(&self.deliveries).clear();
        for (stream, id) in lock(&self.streams).iter() {
            stream.device().lock().failures.orphan_scope(*id);
        }
    }

    /// Waits for the background copies that are running, and disarms the rest.
    fn end_loans(&self) {
        *self.is_over.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

impl Drop for Loans {
    fn drop(&mut self) {
        self.end_loans();
        for (stream, id) in lock(&self.streams).iter() {
            stream.device().lock().failures.close_scope(*id);
        }
    }
}

impl Stream {
    /// Runs `body` with a [`Scope`] on this stream, and then waits for the scope's streams, also
    /// after a panic.
    ///
    /// It gives `body`'s error, or else the first failure of the scope's work that `body` has not
    /// been given, whoever else has seen it. With neither, it gives the first failure on its streams
    /// that nobody has seen and that no other open scope owns.
    #[track_caller]
    pub fn scope<'env, R>(
        &self,
        body: impl for<'s> FnOnce(&Scope<'s, 'env>) -> Result<R>,
    ) -> Result<R> {
        let loans = Loans::default();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| loans.run(self, body)));
        let site = Location::caller();
        // SAFETY: what was lent outlives `'env`, and so this call.
        unsafe {
            match outcome {
                Ok(outcome) => loans.settle(outcome, site),
                Err(payload) => {
                    loans.wait(site);
                    panic::resume_unwind(payload)
                }
            }
        }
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
