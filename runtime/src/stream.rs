//! A sequence of work on a device.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::backend::cpu::Cpu;
use crate::backend::{Operation, RawStream, Step};
use crate::claim::Claim;
use crate::error::Body;
use crate::memory::Allocation;
use crate::order::{LaneKind, Mark, ScopeId, Wait, Work};
use crate::queue::{Mode, Sealed, Target};
use crate::transfer::{self, HostSource, HostTarget};
use crate::{
    Completion, Device, DeviceBuffer, DeviceScalar, DeviceSlice, DeviceSliceMut, Pod, Queue,
    Rectangle, Result,
};

/// Which stream's blocks a GPU starts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// The usual one.
    #[default]
    Normal,
    /// Ahead of `Normal`.
    High,
}

/// Runs work in order, while the host and other streams go on.
///
/// Work on different streams that uses the same memory is ordered by itself, as the calls were.
/// Clones are the same stream. Dropping one neither waits nor cancels. [`Queue`] has more methods.
#[derive(Clone)]
pub struct Stream(Arc<Inner>);

struct Inner {
    device: Device,
    lane: usize,
    kind: LaneKind,
    /// The latest tensor maps, which are on the device already.
    descriptors: Mutex<VecDeque<([u64; 16], Arc<Allocation>)>>,
    scoped: Option<Scoped>,
}

/// Makes a stream a scope's handle to another, so that every part of its work is the scope's.
pub(crate) struct Scoped {
    /// It owns the lane.
    original: Stream,
    pub id: ScopeId,
    pub body: Body,
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.scoped.is_none() {
            self.device.lock().lanes[self.lane].is_free = true;
        }
    }
}

impl Sealed for Stream {
    #[inline]
    fn target(&self) -> Target<'_> {
        Target { stream: self, mode: Mode::Run, token: None }
    }
}

impl Queue<'_> for Stream {}

impl Stream {
    pub(crate) fn new(device: &Device, kind: LaneKind) -> Result<Self> {
        let mut state = device.lock();
        state.check_fault()?;
        if let Some(lane) = state.reuse_lane(kind) {
            return Ok(Self::on_lane(device, lane, kind, None));
        }
        drop(state);
        let raw = match (kind, device.backend_as::<Cpu>()) {
            (LaneKind::Inline, Some(cpu)) => cpu.new_inline_stream(),
            (LaneKind::Own(priority), _) => device.backend().new_stream(priority)?,
            _ => device.backend().new_stream(Priority::Normal)?,
        };
        Ok(Self::over(device, raw, kind))
    }

    pub(crate) fn over(device: &Device, raw: RawStream, kind: LaneKind) -> Self {
        let lane = device.lock().add_lane(raw, kind);
        Self::on_lane(device, lane, kind, None)
    }

    fn on_lane(device: &Device, lane: usize, kind: LaneKind, scoped: Option<Scoped>) -> Self {
        let device = device.clone();
        Self(Arc::new(Inner { device, lane, kind, descriptors: Mutex::default(), scoped }))
    }

    /// The same stream, for the work of a scope.
    pub(crate) fn for_scope(&self, id: ScopeId, body: Body) -> Self {
        let scoped = Scoped { original: self.clone(), id, body };
        Self::on_lane(self.device(), self.lane(), self.0.kind, Some(scoped))
    }

    #[inline]
    pub(crate) fn scoped(&self) -> Option<&Scoped> {
        self.0.scoped.as_ref()
    }

    pub(crate) fn descriptor(
        &self,
        words: [u64; 16],
        upload: impl FnOnce() -> Result<Arc<Allocation>>,
    ) -> Result<Arc<Allocation>> {
        const KEPT: usize = 32;
        let original = self.scoped().map_or(self, |scoped| &scoped.original);
        let mut known = crate::sync::lock(&original.0.descriptors);
        if let Some((_, allocation)) = known.iter().find(|(own, _)| *own == words) {
            return Ok(Arc::clone(allocation));
        }
        let allocation = upload()?;
        known.truncate(KEPT);
        known.push_front((words, Arc::clone(&allocation)));
        Ok(allocation)
    }

    #[inline]
    pub(crate) fn lane(&self) -> usize {
        self.0.lane
    }

    #[inline]
    pub(crate) fn is_inline(&self) -> bool {
        self.0.kind == LaneKind::Inline
    }

    /// Queues work whose outcome may be asked for.
    ///
    /// # Safety
    /// As for `Locked::enqueue`.
    #[inline(never)]
    pub(crate) unsafe fn enqueue(&self, mut work: Work<'_>) -> Result<Claim> {
        work.scope = self.scoped().map(|scoped| scoped.id);
        let is_launch =
            matches!(work.operation, Some(Operation::Step(Step::Launch(_)) | Operation::Replay(_)));
        let mut state = self.device().lock();
        // SAFETY: the caller promises it.
        let mark = unsafe { state.enqueue(self.lane(), work, true) }?;
        state.stats.launches += u64::from(is_launch);
        drop(state);
        let claim = Claim::new(self, mark);
        self.run_if_inline(mark)?;
        Ok(claim)
    }

    /// Queues a part of other work. It can fail only by poison, which the whole must check for.
    ///
    /// # Safety
    /// As for `Locked::enqueue`.
    pub(crate) unsafe fn enqueue_part(&self, work: Work<'_>) -> Result<Mark> {
        // SAFETY: the caller promises it.
        let mark = unsafe { self.device().lock().enqueue(self.lane(), work, false) }?;
        self.run_if_inline(mark)?;
        Ok(mark)
    }

    #[inline]
    fn run_if_inline(&self, mark: Mark) -> Result<()> {
        if self.is_inline() { self.device().wait_for(mark, Wait::Pacing) } else { Ok(()) }
    }

    /// The end of the work queued so far, with that which this thread holds back.
    pub(crate) fn end(&self) -> Result<Mark> {
        crate::expr::held::release();
        self.end_of_queued()
    }

    /// As `end`, but it runs none of the user's code.
    pub(crate) fn end_of_queued(&self) -> Result<Mark> {
        let mut state = self.device().lock();
        if self.0.kind == LaneKind::Foreign {
            state.enqueue_marker(self.lane(), None)
        } else {
            Ok(state.end_of(self.lane()))
        }
    }

    /// The device that it runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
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

    /// Copies elements to the host, and waits for that.
    #[track_caller]
    pub fn to_vec<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
    ) -> Result<Vec<T>> {
        let from = from.as_view();
        let mut values = bytemuck::zeroed_vec(from.len());
        transfer::download_now(self, from.region, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Copies a scalar to the host, and waits for that.
    #[track_caller]
    pub fn get<T: Pod>(&self, scalar: &DeviceScalar<T>) -> Result<T> {
        let mut value = T::zeroed();
        transfer::download_now(self, scalar.as_view().region, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// Waits for the work queued so far, and gives the first error that nobody has seen.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let end = self.end()?;
        self.device().wait_for(end, Wait::Stream)?;
        self.device().lock().failures.report_any(end).map_or(Ok(()), Err)
    }

    /// A new stream whose work starts after all that is queued on this one.
    pub fn fork(&self) -> Result<Self> {
        let branch = self.device().stream()?;
        branch.join(self)?;
        Ok(branch)
    }

    /// Makes later work on this stream wait for all that is queued on `other`.
    pub fn join(&self, other: &Self) -> Result<()> {
        self.order_after(other.device(), other.end()?)
    }

    pub(crate) fn order_after(&self, device: &Device, mark: Mark) -> Result<()> {
        if device != self.device() {
            return Err(crate::Error::invalid(format!(
                "a stream of one device ({}) cannot wait for work on another ({device}); wait on the host",
                self.device()
            )));
        }
        crate::expr::held::release();
        let after = Some(mark).filter(|_| !device.omits(Wait::Join));
        device.lock().enqueue_marker(self.lane(), after).map(drop)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stream {} on {}", self.lane(), self.device())
    }
}
