//! Where users send work: streams, scopes, graphs and the like.

mod cancel;
mod event;
mod graph;
mod inspect;
mod pipeline;
mod scope;
mod stream;

use bytemuck::Pod;

use crate::backend::Transfer;
use crate::device::Device;
use crate::dispatch::Sealed;
use crate::error::Result;
use crate::memory::{DeviceBuffer, DeviceScalar, DeviceSlice, DeviceSliceMut, bytes_of};
use crate::transfer::{self, Completion, Rectangle};

pub use cancel::{CancelToken, Cancellable};
pub use event::Event;
pub use graph::{Graph, Recorder};
pub use inspect::{Inspector, KernelInfo};
pub use pipeline::Pipeline;
pub use scope::Scope;
pub use stream::Stream;

/// Takes launches and other work for a device.
///
/// The first argument of a kernel is a queue, and this trait's methods allocate, fill and copy
/// device memory. Take `&impl Queue<'h>` in a function of your own, and its caller decides what
/// becomes of the work:
///
/// | Queue | What it does with the work |
/// |---|---|
/// | [`Stream`] | It runs it in order. This is the usual choice. |
/// | [`Scope`] | It runs it, and copies borrowed host memory in the background. |
/// | [`Cancellable`] | It runs it, unless a token has been cancelled. |
/// | [`Recorder`] | It records it into a [`Graph`]. |
/// | [`Inspector`] | It loads and describes its kernels, and does not run them. |
///
/// `'h` is the time for which work borrows host memory. The trait is sealed.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// fn ones<'h>(queue: &impl Queue<'h>, len: usize) -> warplend::Result<DeviceBuffer<f32>> {
///     let mut buffer = queue.scratch(len)?;
///     queue.fill(&mut buffer, 1.0)?;
///     Ok(buffer)
/// }
///
/// let stream = Device::auto()?.stream()?;
/// assert_eq!(ones(&stream, 3)?.to_vec()?, [1.0; 3]);
/// assert_eq!(stream.scope(|scope| ones(scope, 2))?.to_vec()?, [1.0; 2]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Queueing work takes a few microseconds, and does not wait for it unless the stream is
/// [full](Stream#cost). Allocating has the costs of a [`DeviceBuffer`](DeviceBuffer#cost).
///
/// # Errors
/// A call reports only what it can know before the work runs. Beside its own errors, each gives
/// these:
///
/// - `InvalidInput` if a buffer, scalar, `Pinned`, graph or token belongs to another device.
/// - A [device error](Device#errors).
///
/// A [failure of the work](Completion#errors) comes later, from the wait for its [`Completion`].
pub trait Queue<'h>: Sealed<'h> {
    /// The device that the work runs on.
    fn device(&self) -> &Device {
        self.route().device()
    }

    /// Whether work is recorded into a graph instead of run.
    fn is_recording(&self) -> bool {
        self.route().is_recording()
    }

    /// A buffer of `len` zeros.
    ///
    /// # Errors
    /// Those of [`scratch`](Self::scratch).
    #[track_caller]
    fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let mut buffer = self.scratch(len)?;
        self.fill(&mut buffer, T::zeroed())?;
        Ok(buffer)
    }

    /// A buffer of unspecified contents, which saves the time to fill it.
    ///
    /// # Errors
    /// `OutOfMemory` if the device, or its [limit](Device::set_memory_limit), has no room for it,
    /// even after the work on dropped buffers has ended. It can also give a [device
    /// error](Device#errors).
    #[track_caller]
    fn scratch<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        self.route().allocate(bytes_of::<T>(len)?).map(DeviceBuffer::new)
    }

    /// A scalar that holds `value`.
    ///
    /// # Errors
    /// Those of [`scratch`](Self::scratch).
    #[track_caller]
    fn scalar<T: Pod>(&self, value: T) -> Result<DeviceScalar<T>> {
        let mut scalar = self.scratch_scalar()?;
        self.set(&mut scalar, value)?;
        Ok(scalar)
    }

    /// A scalar of unspecified value.
    ///
    /// # Errors
    /// Those of [`scratch`](Self::scratch).
    #[track_caller]
    fn scratch_scalar<T: Pod>(&self) -> Result<DeviceScalar<T>> {
        self.scratch(1).map(DeviceScalar)
    }

    /// Sets a scalar.
    ///
    /// # Errors
    /// `InvalidInput` if the scalar belongs to another device, or a [device error](Device#errors).
    #[track_caller]
    fn set<T: Pod>(&self, scalar: &mut DeviceScalar<T>, value: T) -> Result<Completion<'h>> {
        self.fill(scalar, value)
    }

    /// Sets every element.
    ///
    /// # Errors
    /// `InvalidInput` if `to` belongs to another device, or a [device error](Device#errors).
    #[track_caller]
    fn fill<T: Pod>(
        &self,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
        value: T,
    ) -> Result<Completion<'h>> {
        let region = to.as_view_mut().0.region;
        Ok(Completion::new(self.target().fill(region, bytemuck::bytes_of(&value))?))
    }

    /// Copies between buffers of equal length on this device.
    ///
    /// # Errors
    /// The call gives `InvalidInput` if the lengths differ, or an [error of any
    /// queue](Queue#errors). The wait fails if `from` is [poisoned](crate::Error#poison).
    #[track_caller]
    fn copy<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'h>> {
        let target = self.target();
        let from = from.as_view();
        let to = to.as_view_mut().0;
        transfer::check_lengths(from.len(), to.len())?;
        let transfer =
            Transfer::linear(to.region.address(), from.region.address(), to.region.bytes);
        Ok(Completion::new(target.copy(from.region, to.region, transfer)?))
    }

    /// Copies a rectangle between matrices on this device. Each starts at the rectangle's corner.
    ///
    /// # Errors
    /// The call gives `InvalidInput` if a pitch is less than the rectangle's columns or a matrix is
    /// too short for it, or an [error of any queue](Queue#errors). The wait fails if `from` is
    /// [poisoned](crate::Error#poison), or if `to` is and the copy replaces only a part of it.
    #[track_caller]
    fn copy_2d<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
        rectangle: Rectangle,
    ) -> Result<Completion<'h>> {
        let target = self.target();
        let from = from.as_view().region;
        let to = to.as_view_mut().0.region;
        let transfer =
            rectangle.transfer::<T>((from.address(), from.bytes), (to.address(), to.bytes))?;
        Ok(Completion::new(target.copy(from, to, transfer)?))
    }

    /// Brings a scalar's value to the host without blocking.
    ///
    /// # Errors
    /// Those of [`read_vec`](Self::read_vec).
    #[track_caller]
    fn read<T: Pod + Send + Sync>(&self, scalar: &DeviceScalar<T>) -> Result<Completion<'h, T>> {
        Ok(self.read_vec(scalar)?.map(|values| values[0]))
    }

    /// Brings elements to the host without blocking.
    ///
    /// # Errors
    /// The call gives `Unsupported` on a [`Recorder`], or an [error of any queue](Queue#errors).
    /// The wait fails if `from` is [poisoned](crate::Error#poison).
    ///
    /// # Panics
    /// If the host has no memory for the vector.
    #[track_caller]
    fn read_vec<T: Pod + Send + Sync>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
    ) -> Result<Completion<'h, Vec<T>>> {
        let target = self.target();
        let from = from.as_view();
        target.check_host_memory()?;
        transfer::download(target.plain(), from, bytemuck::zeroed_vec(from.len()), None)
    }

    /// Records the work that `record` queues, without running it.
    ///
    /// Launches, fills, copies on the device and allocations can be recorded. Host memory cannot.
    /// Give the work to the [`Recorder`]: what `record` gives to a stream runs at once, and is not
    /// in the graph.
    ///
    /// # Errors
    /// The error of `record`, which gets `Unsupported` from any call that uses host memory.
    /// Otherwise `OutOfMemory` if the device has no room for the graph's own state, or a [device
    /// error](Device#errors).
    fn record(&self, record: impl FnOnce(&Recorder) -> Result<()>) -> Result<Graph> {
        Recorder::record(self.target().channel, record)
    }

    /// Queues all of a graph's work, as one launch. It is ordered like any other work.
    ///
    /// # Errors
    /// The call gives `InvalidInput` if the graph was recorded on another device, or an [error of
    /// any queue](Queue#errors). The wait gives the [failure of the work](Completion#errors) if any
    /// step fails, or any input is poisoned.
    #[track_caller]
    fn replay(&self, graph: &Graph) -> Result<Completion<'h>> {
        Ok(Completion::new(graph.replay(self.target())?))
    }
}
