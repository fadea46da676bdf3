//! Where work can be sent.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{Operation, Space, Step, Transfer};
use crate::claim::Claim;
use crate::launch::Inspector;
use crate::memory::pool::Taker;
use crate::memory::{Allocation, Region, bytes_of};
use crate::order::{Access, Touch, Work};
use crate::scope::Loans;
use crate::{
    CancelToken, Completion, Device, DeviceBuffer, DeviceScalar, DeviceSlice, DeviceSliceMut,
    Error, ErrorKind, Graph, Pod, Recorder, Rectangle, Result, Stream,
};

#[derive(Clone, Copy)]
pub enum Mode<'a> {
    Run,
    Scoped(&'a Loans),
    Record(&'a Recorder),
    Inspect(&'a Inspector),
}

/// A queue, whatever its type.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) mode: Mode<'a>,
    pub(crate) token: Option<&'a CancelToken>,
}

pub(crate) trait Sealed {
    fn target(&self) -> Target<'_>;
}

/// Takes launches and other work: a [`Stream`], a [`Scope`](crate::Scope), a [`Recorder`], and so on.
///
/// `'h` is the time for which work borrows host memory. The trait is sealed.
pub trait Queue<'h>: Sealed {
    /// The device that the work runs on.
    fn device(&self) -> &Device {
        self.target().stream.device()
    }

    /// Whether work is recorded into a graph instead of run.
    fn is_recording(&self) -> bool {
        matches!(self.target().mode, Mode::Record(_))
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
        self.target().allocate(bytes_of::<T>(len)?).map(DeviceBuffer::new)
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
        crate::transfer::check_lengths(from.len(), to.len())?;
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
        target.stream.download(&from, bytemuck::zeroed_vec(from.len()))
    }

    /// Records the work that `record` queues, without running it.
    ///
    /// Launches, fills, copies on the device and allocations can be recorded. Host memory cannot.
    fn record(&self, record: impl FnOnce(&Recorder) -> Result<()>) -> Result<Graph> {
        Recorder::record(self.target().stream, record)
    }

    /// Queues all of a graph's work, as one launch. It is ordered like any other work.
    #[track_caller]
    fn replay(&self, graph: &Graph) -> Result<Completion<'h>> {
        Ok(Completion::new(graph.replay(self.target())?))
    }
}

impl Target<'_> {
    #[track_caller]
    pub(crate) fn allocate(self, bytes: usize) -> Result<Arc<Allocation>> {
        let taker = Taker::Lane(self.stream.lane());
        let allocation = self.stream.device().allocate(Space::Device, bytes, taker)?;
        if let Mode::Record(recorder) = self.mode {
            // It is new to each replay, so the poison that the last one left in it is no input.
            let touch = Region::whole(&allocation).touch(Access::Overwrite);
            recorder.push([], &[touch], vec![Arc::clone(&allocation)]);
        }
        Ok(allocation)
    }

    pub(crate) fn check_host_memory(self) -> Result<()> {
        match self.mode {
            Mode::Record(_) => Err(Error::new(
                ErrorKind::Unsupported,
                "host memory cannot be recorded, since a graph outlives any borrow; use a device buffer, and copy before or after the replay",
            )),
            _ => Ok(()),
        }
    }

    /// Runs or records a step. `owners` is asked only for a recording.
    ///
    /// # Safety
    /// The touches cover all memory that the step uses.
    #[inline(always)]
    pub(crate) unsafe fn submit(
        self,
        name: &'static str,
        step: &mut Step,
        touches: &[Touch],
        owners: impl FnOnce() -> Vec<Arc<Allocation>>,
    ) -> Result<Option<Claim>> {
        let is_launch = matches!(step, Step::Launch(_));
        match self.mode {
            Mode::Record(recorder) => recorder.push([step.clone()], touches, owners()),
            Mode::Inspect(_) => {}
            Mode::Run | Mode::Scoped(_) => {
                let work = Work::new(name, Some(Operation::Step(step)), touches);
                // SAFETY: the caller promises the touches.
                return unsafe {
                    if is_launch && self.token.is_some() {
                        self.launch(work)
                    } else {
                        self.stream.enqueue(work)
                    }
                }
                .map(Some);
            }
        }
        Ok(None)
    }

    /// Queues work that a token can cancel.
    ///
    /// # Safety
    /// As for `Locked::enqueue`.
    #[inline]
    pub(crate) unsafe fn launch(self, mut work: Work<'_>) -> Result<Claim> {
        if let Some(token) = self.token {
            let flag = token.flag();
            flag.check_device(self.stream.device())?;
            let touches: SmallVec<[Touch; 8]> =
                work.touches.iter().copied().chain([flag.touch(Access::Read)]).collect();
            work.token = Some(flag.address());
            // SAFETY: the caller promises the rest.
            return unsafe { self.stream.enqueue(Work { touches: &touches, ..work }) };
        }
        // SAFETY: the caller promises it.
        unsafe { self.stream.enqueue(work) }
    }

    pub(crate) fn fill(self, to: Region<'_>, pattern: &[u8]) -> Result<Option<Claim>> {
        crate::expr::held::release();
        to.check_device(self.stream.device())?;
        if to.bytes == 0 {
            return Ok(None);
        }
        let mut step = Step::Fill {
            to: to.address(),
            pattern: pattern.into(),
            count: to.bytes / pattern.len(),
        };
        // SAFETY: the step writes the region alone.
        unsafe {
            self.submit("fill", &mut step, &[to.touch(Access::Overwrite)], || {
                vec![Arc::clone(to.owner)]
            })
        }
    }

    /// The transfer lies inside the regions.
    pub(crate) fn copy(
        self,
        from: Region<'_>,
        to: Region<'_>,
        transfer: Transfer,
    ) -> Result<Option<Claim>> {
        crate::expr::held::release();
        [from, to].into_iter().try_for_each(|region| region.check_device(self.stream.device()))?;
        let bytes = transfer.bytes * transfer.rows;
        if bytes == 0 {
            return Ok(None);
        }
        let touches = [
            from.touch(Access::Read),
            to.touch(if bytes == to.bytes { Access::Overwrite } else { Access::Write }),
        ];
        // SAFETY: the step uses the regions alone.
        unsafe {
            self.submit("copy", &mut Step::Copy(transfer), &touches, || {
                vec![Arc::clone(from.owner), Arc::clone(to.owner)]
            })
        }
    }
}
