//! Lends any host memory to work in the background. The scope owns the wait, not the guards.

use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe, Location};

use bytemuck::Pod;

use super::{Queue, Stream};
use crate::dispatch::{Channel, Loans, Mode, Route, Sealed};
use crate::error::Result;
use crate::memory::{DeviceSlice, DeviceSliceMut};
use crate::transfer::{self, Completion, HostSource, HostTarget};

/// A [`Queue`] whose work may use borrowed slices in the background, so that calls return at once.
///
/// On a plain [`Stream`], the calling thread copies a borrowed slice itself, since a leaked
/// [`Completion`] would end the borrow too early. [`Stream::scope`] waits for all the work before
/// it returns, as [`std::thread::scope`] does, so other threads can make those copies. Use it to
/// overlap large copies with each other, or with work on the host.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let input = vec![1.5f32; 1000];
/// let mut output = vec![0.0; 1000];
/// let mut buffer = stream.zeros(1000)?;
/// stream.scope(|s| {
///     s.upload(&input, &mut buffer)?;
///     s.download(&buffer, &mut output)?;
///     Ok(()) // The scope waits for both.
/// })?;
/// assert_eq!(output, input);
/// # Ok::<(), warplend::Error>(())
/// ```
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
///
/// # Cost
/// Opening a scope makes a few small allocations. Its end blocks until all the work on its streams
/// has ended, including what others have queued there. Slices are still [staged](Stream#cost)
/// through pinned memory, and the calling thread stages those of up to 1 MiB itself, which is
/// quicker.
pub struct Scope<'s, 'env: 's> {
    channel: Channel,
    loans: &'s Loans,
    lifetimes: PhantomData<(&'s mut &'s (), &'env mut &'env ())>,
}

impl Stream {
    /// Runs `body` with a [`Scope`] on this stream, and then waits for the scope's streams, also
    /// after a panic.
    ///
    /// # Errors
    /// It gives `body`'s error, or else the first [failure of the work](Completion#errors) in the
    /// scope that `body` has not been given, whoever else has seen it. With neither, it gives the
    /// first failure on its streams that nobody has seen and that no other open scope owns. The
    /// wait can also give a [device error](crate::Device#errors).
    ///
    /// # Panics
    /// A panic of `body` is resumed once the work has ended.
    #[track_caller]
    pub fn scope<'env, R>(
        &self,
        body: impl for<'s> FnOnce(&Scope<'s, 'env>) -> Result<R>,
    ) -> Result<R> {
        let loans = Loans::default();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| Scope::run(&loans, self, body)));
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

impl<'s> Sealed<'s> for Scope<'s, '_> {
    fn route(&self) -> Route<'_> {
        Route::new(&self.channel, Mode::Scoped(self.loans))
    }
}

impl<'s> Queue<'s> for Scope<'s, '_> {}

impl<'s> Scope<'s, '_> {
    fn new(loans: &'s Loans, stream: &Stream) -> Self {
        Self { channel: stream.adopted_by(loans), loans, lifetimes: PhantomData }
    }

    /// Runs a scope's body, and queues what that has held back.
    pub(crate) fn run<R>(loans: &'s Loans, stream: &Stream, body: impl FnOnce(&Self) -> R) -> R {
        loans.body.run(|| {
            let scope = Self::new(loans, stream);
            let outcome = body(&scope);
            scope.route().enter();
            outcome
        })
    }

    /// The same scope, on another stream.
    #[must_use]
    pub fn on(&self, stream: &Stream) -> Self {
        Self::new(self.loans, stream)
    }

    /// As [`Stream::upload`].
    ///
    /// # Errors
    /// Those of [`Stream::upload`].
    #[track_caller]
    pub fn upload<T: Pod, S: HostSource<'s, T>>(
        &self,
        from: S,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'s, S::Returned>> {
        transfer::upload(self.target(), from, to.as_view_mut().0, None)
    }

    /// As [`Stream::download`]. `wait` hands the `&mut` back, for use inside the scope.
    ///
    /// # Errors
    /// Those of [`Stream::download`]. If nobody waits for the completion, its failure comes from
    /// [`Stream::scope`].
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
        write!(f, "scope on {:?}", self.channel)
    }
}
