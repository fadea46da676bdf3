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

/// Takes launches and other work: a [`Stream`], a [`Scope`], a [`Recorder`], and so on.
///
/// `'h` is the time for which work borrows host memory. The trait is sealed.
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
    #[track_caller]
    fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let mut buffer = self.scratch(len)?;
        self.fill(&mut buffer, T::zeroed())?;
        Ok(buffer)
    }

    /// A buffer of unspecified contents, which saves the time to fill it.
    #[track_caller]
    fn scratch<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        self.route().allocate(bytes_of::<T>(len)?).map(DeviceBuffer::new)
    }

    /// A scalar that holds `value`.
    #[track_caller]
    fn scalar<T: Pod>(&self, value: T) -> Result<DeviceScalar<T>> {
        let mut scalar = self.scratch_scalar()?;
        self.set(&mut scalar, value)?;
        Ok(scalar)
    }

    /// A scalar of unspecified value.
    #[track_caller]
    fn scratch_scalar<T: Pod>(&self) -> Result<DeviceScalar<T>> {
        self.scratch(1).map(DeviceScalar)
    }

    /// Sets a scalar.
    #[track_caller]
    fn set<T: Pod>(&self, scalar: &mut DeviceScalar<T>, value: T) -> Result<Completion<'h>> {
        self.fill(scalar, value)
    }

    /// Sets every element.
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
    #[track_caller]
    fn copy<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'h>> {
        let (target, from, to) = (self.target(), from.as_view(), to.as_view_mut().0);
        transfer::check_lengths(from.len(), to.len())?;
        let transfer =
            Transfer::linear(to.region.address(), from.region.address(), to.region.bytes);
        Ok(Completion::new(target.copy(from.region, to.region, transfer)?))
    }

    /// Copies a rectangle between matrices on this device. Each starts at the rectangle's corner.
    #[track_caller]
    fn copy_2d<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
        rectangle: Rectangle,
    ) -> Result<Completion<'h>> {
        let (target, from, to) = (self.target(), from.as_view().region, to.as_view_mut().0.region);
        let transfer =
            rectangle.transfer::<T>((from.address(), from.bytes), (to.address(), to.bytes))?;
        Ok(Completion::new(target.copy(from, to, transfer)?))
    }

    /// Brings a scalar's value to the host without blocking.
    #[track_caller]
    fn read<T: Pod + Send + Sync>(&self, scalar: &DeviceScalar<T>) -> Result<Completion<'h, T>> {
        Ok(self.read_vec(scalar)?.map(|values| values[0]))
    }

    /// Brings elements to the host without blocking.
    #[track_caller]
    fn read_vec<T: Pod + Send + Sync>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
    ) -> Result<Completion<'h, Vec<T>>> {
        let (target, from) = (self.target(), from.as_view());
        target.check_host_memory()?;
        transfer::download(target.plain(), from, bytemuck::zeroed_vec(from.len()), None)
    }

    /// Records the work that `record` queues, without running it.
    ///
    /// Launches, fills, copies on the device and allocations can be recorded. Host memory cannot.
    fn record(&self, record: impl FnOnce(&Recorder) -> Result<()>) -> Result<Graph> {
        Recorder::record(self.target().channel, record)
    }

    /// Queues all of a graph's work, as one launch. It is ordered like any other work.
    #[track_caller]
    fn replay(&self, graph: &Graph) -> Result<Completion<'h>> {
        Ok(Completion::new(graph.replay(self.target())?))
    }
}
