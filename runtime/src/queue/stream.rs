//! A sequence of work on a device.

use std::fmt;

use bytemuck::Pod;

use super::Queue;
use crate::backend::Priority;
use crate::device::Device;
use crate::dispatch::{Channel, Loans, Mode, Route, Sealed};
use crate::error::{Error, Result};
use crate::memory::{DeviceBuffer, DeviceScalar, DeviceSlice, DeviceSliceMut};
use crate::order::{Mark, Wait};
use crate::transfer::{self, Completion, HostSource, HostTarget, Rectangle};

/// Runs work in order, while the host and other streams go on.
///
/// A stream is a to-do list for a device. A launch or a copy adds an item, and returns a
/// [`Completion`] that you can wait for. Since the items run in order, you can queue many and wait
/// only for the last. [`Queue`] has more methods, such as those that allocate.
///
/// One stream is enough for most programs. Use several so that independent work can overlap, such
/// as a copy and a kernel. Work on different streams that uses the same memory still runs in the
/// order of the calls, with nothing for you to do.
///
/// Clones are the same stream, and any thread may use one. Dropping it neither waits nor cancels.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let device = Device::auto()?;
/// let first = device.stream()?;
/// let second = device.stream()?;
///
/// let mut x = first.zeros::<u32>(4)?;
/// let mut y = second.zeros::<u32>(4)?;
/// first.fill(&mut x, 7)?;
/// second.copy(&x, &mut y)?; // It reads `x`, so it runs after the fill.
/// assert_eq!(second.to_vec(&y)?, [7; 4]); // Only here does the host wait.
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Dropped streams are reused, so making one is usually cheap. Queueing work takes a few
/// microseconds. A stream holds about 1,000 unfinished launches and copies on a GPU, and 32,768 on
/// the CPU. Past that it is full, and the next call blocks until some have ended.
///
/// [`to_vec`](Self::to_vec), [`get`](Self::get), [`synchronize`](Self::synchronize) and
/// [`scope`](Self::scope) wait for the device. What a copy costs depends on its host memory:
///
/// - A [`Pinned`](crate::Pinned) is copied directly, and the call returns at once.
/// - A borrowed slice is *staged*: the host copies it through pinned memory, during the call for an
///   upload, and during the wait for a download.
/// - An owned `Vec`, or a slice in a [`Scope`](crate::Scope), is staged too, but in the background
///   if it is larger than 1 MiB.
///
/// A borrowed upload above 32 MiB may block while its stream is busy, and so may any copy that
/// finds no pinned memory for staging. On the CPU, a launch or a copy on borrowed memory may run to
/// its end inside the call.
#[derive(Clone)]
pub struct Stream(Channel);

impl Sealed<'_> for Stream {
    #[inline]
    fn route(&self) -> Route<'_> {
        Route::new(&self.0, Mode::Run)
    }
}

impl Queue<'_> for Stream {}

impl Device {
    /// A new stream. Streams are pooled, so this is cheap.
    ///
    /// # Errors
    /// A [device error](Device#errors), such as `Driver` if the CPU cannot start a thread for it.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(Priority::Normal)
    }

    /// A new stream with a priority, which the CPU ignores.
    ///
    /// # Errors
    /// Those of [`stream`](Self::stream).
    pub fn stream_with_priority(&self, priority: Priority) -> Result<Stream> {
        Channel::new(self, priority.into()).map(Stream)
    }

    /// Waits for the work of all streams, dropped ones too, and gives the first error that nobody
    /// has seen.
    ///
    /// # Errors
    /// A [failure of the work](Completion#errors) on any stream that no caller has been given yet,
    /// or a [device error](Device#errors). Each call gives one failure, so call it again for the
    /// next.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let order = self.enter();
        let ends: Vec<_> = order.ledger().ends().collect();
        for &end in &ends {
            order.wait_for(end, Wait::Device)?;
        }
        order.check_fault()?;
        let failures = &mut order.ledger().failures;
        let orphan = failures.report_orphan();
        orphan.or_else(|| ends.iter().find_map(|&end| failures.report_any(end))).map_or(Ok(()), Err)
    }
}

impl<T: Pod> DeviceBuffer<T> {
    /// Waits for the work that writes the buffer, on whichever stream, and copies it to the host.
    ///
    /// # Errors
    /// The [failure of the work](Completion#errors) that has poisoned the buffer, or a [device
    /// error](Device#errors).
    ///
    /// # Panics
    /// If the host has no memory for the vector.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.device().stream()?.to_vec(self)
    }
}

impl<T: Pod> DeviceScalar<T> {
    /// Waits for the work that writes the value, on whichever stream, and gives it.
    ///
    /// # Errors
    /// The [failure of the work](Completion#errors) that has poisoned the scalar, or a [device
    /// error](Device#errors).
    #[track_caller]
    pub fn get(&self) -> Result<T> {
        self.0.device().stream()?.get(self)
    }
}

impl Stream {
    pub(crate) fn new(channel: Channel) -> Self {
        Self(channel)
    }

    pub(super) fn adopted_by(&self, loans: &Loans) -> Channel {
        loans.adopt(&self.0)
    }

    /// The device that it runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// A buffer with a copy of host memory. It returns as soon as the source is no longer needed.
    ///
    /// # Errors
    /// Those of [`Queue::scratch`], and those of the call of [`upload`](Self::upload).
    #[track_caller]
    pub fn buffer_from<'h, T: Pod>(
        &self,
        values: impl HostSource<'h, T>,
    ) -> Result<DeviceBuffer<T>> {
        let mut buffer = match self.scratch(values.element_count()) {
            Ok(buffer) => buffer,
            Err(error) => return Err(values.refuse(error)),
        };
        self.upload(values, &mut buffer)?;
        Ok(buffer)
    }

    /// Copies host memory to the device. `wait` hands an owned source back.
    ///
    /// # Errors
    /// The call gives `InvalidInput` if the lengths differ or an `ndarray` is not contiguous, or an
    /// [error of any queue](Queue#errors). [`Error::take_buffer`] then hands an owned source back.
    #[track_caller]
    pub fn upload<'h, T: Pod, S: HostSource<'h, T>>(
        &self,
        from: S,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'h, S::Returned>> {
        transfer::upload(self.target(), from, to.as_view_mut().0, None)
    }

    /// Copies from the device to host memory. `wait` hands an owned target back.
    ///
    /// Borrowed memory has the result only once the completion has been waited for, or dropped.
    ///
    /// # Errors
    /// The call gives `InvalidInput` if the lengths differ or an `ndarray` is not contiguous, or an
    /// [error of any queue](Queue#errors). [`Error::take_buffer`] then hands an owned target back.
    /// The wait fails if `from` is [poisoned](Error#poison).
    #[track_caller]
    pub fn download<'h, T: Pod, D: HostTarget<'h, T>>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: D,
    ) -> Result<Completion<'h, D::Returned>> {
        transfer::download(self.target(), from.as_view(), to, None)
    }

    /// As [`upload`](Self::upload), for a rectangle. Each matrix starts at its corner.
    ///
    /// # Errors
    /// As for `upload`, except that the lengths may differ. The call gives `InvalidInput` if a
    /// pitch is less than the rectangle's columns or a matrix is too short for it, and
    /// `OutOfMemory` if the device has no room for a packed copy of the rectangle.
    #[track_caller]
    pub fn upload_2d<'h, T: Pod, S: HostSource<'h, T>>(
        &self,
        from: S,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
        rectangle: Rectangle,
    ) -> Result<Completion<'h, S::Returned>> {
        transfer::upload(self.target(), from, to.as_view_mut().0, Some(rectangle))
    }

    /// As [`download`](Self::download), for a rectangle. Each matrix starts at its corner.
    ///
    /// # Errors
    /// The call fails as that of [`upload_2d`](Self::upload_2d) does. The wait fails if `from` is
    /// [poisoned](Error#poison).
    #[track_caller]
    pub fn download_2d<'h, T: Pod, D: HostTarget<'h, T>>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: D,
        rectangle: Rectangle,
    ) -> Result<Completion<'h, D::Returned>> {
        transfer::download(self.target(), from.as_view(), to, Some(rectangle))
    }

    /// Copies from a buffer of this stream's device to one of `target`'s, and returns at once.
    ///
    /// The devices can be any two. The copy is ordered on both like other work, and the completion
    /// is on `target`. Two GPUs use their direct link if the driver allows it.
    ///
    /// On its way, the data needs pinned memory between a GPU and the CPU, and otherwise memory of
    /// the source's device. With room for only a part of it, the call waits for the earlier parts.
    ///
    /// # Examples
    /// ```
    /// # use warplend::prelude::*;
    /// let gpu = Device::auto()?.stream()?;
    /// let cpu = Device::cpu().stream()?;
    /// let mut copy = cpu.zeros(3)?;
    /// gpu.copy_across(&gpu.buffer_from(&[1, 2, 3])?, &cpu, &mut copy)?;
    /// assert_eq!(copy.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), warplend::Error>(())
    /// ```
    ///
    /// # Errors
    /// The call gives `InvalidInput` if the lengths differ or a buffer is not of its stream's
    /// device, `OutOfMemory` if there is no room for even one part of up to 32 MiB, or a [device
    /// error](Device#errors) of either device. The wait fails if `from` is
    /// [poisoned](Error#poison), and gives `Driver` if the source's device has faulted meanwhile.
    #[track_caller]
    pub fn copy_across<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        target: &Self,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'static>> {
        let (from, mut to) = (from.as_view(), to.as_view_mut());
        transfer::check_lengths(from.len(), to.len())?;
        from.region.check_device(self.device())?;
        to.0.region.check_device(target.device())?;
        if self.device() == target.device() {
            return target.join(self).and_then(|()| target.copy(&from, &mut to));
        }
        let source = (self.target().channel, from.region);
        let destination = (target.target().channel, to.0.region);
        Ok(Completion::new(Some(transfer::copy_across(source, destination)?)))
    }

    /// Copies elements to the host, and waits for that.
    ///
    /// # Errors
    /// `InvalidInput` if `from` belongs to another device. Otherwise it fails as
    /// [`Completion::wait`] does: if `from` is [poisoned](Error#poison), or earlier work on this
    /// stream has failed unseen.
    ///
    /// # Panics
    /// If the host has no memory for the vector.
    #[track_caller]
    pub fn to_vec<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
    ) -> Result<Vec<T>> {
        let from = from.as_view();
        let mut values = bytemuck::zeroed_vec(from.len());
        transfer::download_now(self.target(), from.region, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Copies a scalar to the host, and waits for that.
    ///
    /// # Errors
    /// Those of [`to_vec`](Self::to_vec).
    #[track_caller]
    pub fn get<T: Pod>(&self, scalar: &DeviceScalar<T>) -> Result<T> {
        let mut value = T::zeroed();
        transfer::download_now(
            self.target(),
            scalar.as_view().region,
            bytemuck::bytes_of_mut(&mut value),
        )?;
        Ok(value)
    }

    /// Waits for the work queued so far, and gives the first error that nobody has seen.
    ///
    /// # Errors
    /// A [failure of the work](Completion#errors) on this stream that no caller has been given yet,
    /// even if its completion still exists, or a [device error](Device#errors). Each call gives one
    /// failure, so call it again for the next.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let end = self.target().channel.end()?;
        let order = self.0.order();
        order.wait_for(end, Wait::Stream)?;
        order.ledger().failures.report_any(end).map_or(Ok(()), Err)
    }

    /// A new stream whose work starts after all that is queued on this one.
    ///
    /// # Errors
    /// Those of [`Device::stream`].
    pub fn fork(&self) -> Result<Self> {
        let branch = self.device().stream()?;
        branch.join(self)?;
        Ok(branch)
    }

    /// Makes later work on this stream wait for all that is queued on `other`.
    ///
    /// The host does not wait. Work that shares a buffer is ordered without this.
    ///
    /// # Errors
    /// `InvalidInput` if `other` is a stream of another device, or a [device error](Device#errors).
    /// A failure of `other`'s work stays with `other`.
    pub fn join(&self, other: &Self) -> Result<()> {
        self.order_after(other.device(), other.target().channel.end()?)
    }

    pub(super) fn order_after(&self, device: &Device, mark: Mark) -> Result<()> {
        if device != self.device() {
            return Err(Error::invalid(format!(
                "a stream of one device ({}) cannot wait for work on another ({device}); wait on the host",
                self.device()
            )));
        }
        let after = Some(mark).filter(|_| !device.order().omits(Wait::Join));
        self.target().channel.enqueue_marker(after).map(drop)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
