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
/// Work on different streams that uses the same memory is ordered by itself, as the calls were.
/// Clones are the same stream. Dropping one neither waits nor cancels. [`Queue`] has more methods.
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
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(Priority::Normal)
    }

    /// A new stream with a priority, which the CPU ignores.
    pub fn stream_with_priority(&self, priority: Priority) -> Result<Stream> {
        Channel::new(self, priority.into()).map(Stream)
    }

    /// Waits for the work of all streams, dropped ones too, and gives the first error that nobody
    /// has seen.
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
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.device().stream()?.to_vec(self)
    }
}

impl<T: Pod> DeviceScalar<T> {
    /// Waits for the work that writes the value, on whichever stream, and gives it.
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
    #[track_caller]
    pub fn upload<'h, T: Pod, S: HostSource<'h, T>>(
        &self,
        from: S,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'h, S::Returned>> {
        transfer::upload(self.target(), from, to.as_view_mut().0, None)
    }

    /// Copies from the device to host memory. `wait` hands an owned target back.
    #[track_caller]
    pub fn download<'h, T: Pod, D: HostTarget<'h, T>>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: D,
    ) -> Result<Completion<'h, D::Returned>> {
        transfer::download(self.target(), from.as_view(), to, None)
    }

    /// As [`upload`](Self::upload), for a rectangle. Each matrix starts at its corner.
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
    /// The devices can be any two. The copy is ordered on both like other work, and poison passes with
    /// it. Two GPUs use their direct link if the driver allows it. The completion is on `target`.
    ///
    /// ```
    /// # use warplend::prelude::*;
    /// let (gpu, cpu) = (Device::auto()?.stream()?, Device::cpu().stream()?);
    /// let mut copy = cpu.zeros(3)?;
    /// gpu.copy_across(&gpu.buffer_from(&[1, 2, 3])?, &cpu, &mut copy)?;
    /// assert_eq!(copy.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), warplend::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the lengths differ, a buffer is not of its stream's device, or there is no memory for 32 MiB
    /// of the data on its way: pinned memory between a GPU and the CPU, and else the source's. With
    /// memory for only a part of the data, the call waits for the earlier parts.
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
        let ends = ((self.target().channel, from.region), (target.target().channel, to.0.region));
        Ok(Completion::new(Some(transfer::copy_across(ends.0, ends.1)?)))
    }

    /// Copies elements to the host, and waits for that.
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
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let (end, order) = (self.target().channel.end()?, self.0.order());
        order.wait_for(end, Wait::Stream)?;
        order.ledger().failures.report_any(end).map_or(Ok(()), Err)
    }

    /// A new stream whose work starts after all that is queued on this one.
    pub fn fork(&self) -> Result<Self> {
        let branch = self.device().stream()?;
        branch.join(self)?;
        Ok(branch)
    }

    /// Makes later work on this stream wait for all that is queued on `other`.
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
