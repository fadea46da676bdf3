//! A lane that has an owner. It is what a `Stream` is made of.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Claim, fence};
use crate::backend::{RawStream, StreamKind};
use crate::device::Device;
use crate::error::{Body, Result};
use crate::memory::Allocation;
use crate::order::{Lane, Mark, Order, ScopeId, Wait, Work};

/// Clones are the same channel. Its lane is free once the last has been dropped.
#[derive(Clone)]
pub struct Channel(Arc<Inner>);

struct Inner {
    device: Device,
    lane: Arc<Lane>,
    /// The latest tensor maps, which are on the device already.
    descriptors: Mutex<VecDeque<([u64; 16], Arc<Allocation>)>>,
    /// The channels on which the host's half of background copies runs: one for uploads, and one
    /// for downloads.
    sides: [OnceLock<Channel>; 2],
    scoped: Option<Scoped>,
}

/// Makes a channel a second handle of another's lane, whose work belongs to a scope.
pub struct Scoped {
    original: Channel,
    pub id: ScopeId,
    pub body: Body,
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.scoped.is_none() && self.lane.kind != StreamKind::Foreign {
            self.device.order().free_lane(&self.lane);
        }
    }
}

impl Channel {
    pub fn new(device: &Device, kind: StreamKind) -> Result<Self> {
        Ok(Self::on_lane(device, device.order().take_lane(kind)?, None))
    }

    /// The stream must stay valid as long as the device.
    pub fn foreign(device: &Device, raw: RawStream) -> Self {
        Self::on_lane(device, device.order().add_lane(raw, StreamKind::Foreign), None)
    }

    fn on_lane(device: &Device, lane: Arc<Lane>, scoped: Option<Scoped>) -> Self {
        let (descriptors, sides) = Default::default();
        Self(Arc::new(Inner { device: device.clone(), lane, descriptors, sides, scoped }))
    }

    pub(super) fn for_scope(&self, id: ScopeId, body: Body) -> Self {
        let scoped = Scoped { original: self.original().clone(), id, body };
        Self::on_lane(self.device(), Arc::clone(&self.0.lane), Some(scoped))
    }

    #[inline]
    pub fn scoped(&self) -> Option<&Scoped> {
        self.0.scoped.as_ref()
    }

    fn original(&self) -> &Self {
        self.scoped().map_or(self, |scoped| &scoped.original)
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    #[inline]
    pub fn order(&self) -> &Arc<Order> {
        self.device().order()
    }

    #[inline]
    pub fn lane(&self) -> usize {
        self.0.lane.index
    }

    pub fn raw(&self) -> RawStream {
        self.0.lane.raw
    }

    pub fn kind(&self) -> StreamKind {
        self.0.lane.kind
    }

    #[inline]
    pub fn is_inline(&self) -> bool {
        self.0.lane.kind == StreamKind::Inline
    }

    /// One of two channels that work beside this one.
    pub fn side(&self, index: usize) -> Result<&Self> {
        let slot = &self.original().0.sides[index];
        if let Some(side) = slot.get() {
            return Ok(side);
        }
        let side = Self::new(self.device(), StreamKind::Normal)?;
        Ok(slot.get_or_init(|| side))
    }

    /// A tensor map on the device, which `upload` puts there unless it is among the latest.
    pub fn descriptor(
        &self,
        words: [u64; 16],
        upload: impl FnOnce() -> Result<Arc<Allocation>>,
    ) -> Result<Arc<Allocation>> {
        const KEPT: usize = 32;
        let mut known = crate::sync::lock(&self.original().0.descriptors);
        if let Some((_, allocation)) = known.iter().find(|(own, _)| *own == words) {
            return Ok(Arc::clone(allocation));
        }
        let allocation = upload()?;
        known.truncate(KEPT);
        known.push_front((words, Arc::clone(&allocation)));
        Ok(allocation)
    }

    /// # Safety
    /// As for `Order::enqueue`.
    #[inline]
    pub unsafe fn enqueue(&self, mut work: Work<'_>) -> Result<Claim> {
        fence::check(work.touches)?;
        work.scope = self.scoped().map(|scoped| scoped.id);
        // SAFETY: the caller promises it.
        let claim = Claim::new(self, unsafe { self.order().enqueue(&self.0.lane, work, true) }?);
        self.run_if_inline(claim.mark())?;
        Ok(claim)
    }

    /// Queues a part of other work, which learns of its failure from the poison.
    ///
    /// # Safety
    /// As for `Order::enqueue`.
    pub unsafe fn enqueue_part(&self, work: Work<'_>) -> Result<Mark> {
        fence::check(work.touches)?;
        // SAFETY: the caller promises it.
        let mark = unsafe { self.order().enqueue(&self.0.lane, work, false) }?;
        self.run_if_inline(mark)?;
        Ok(mark)
    }

    pub fn enqueue_marker(&self, after: Option<Mark>) -> Result<Mark> {
        self.order().enqueue_marker(&self.0.lane, after)
    }

    #[inline]
    fn run_if_inline(&self, mark: Mark) -> Result<()> {
        if self.is_inline() { self.order().wait_for(mark, Wait::Pacing) } else { Ok(()) }
    }

    /// The last work that warplend has queued.
    pub fn last(&self) -> Mark {
        self.order().ledger().end_of(self.lane())
    }

    /// A mark that follows all work so far, another library's too.
    pub fn end(&self) -> Result<Mark> {
        match self.0.lane.kind {
            StreamKind::Foreign => self.enqueue_marker(None),
            _ => Ok(self.last()),
        }
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stream {} on {}", self.lane(), self.device())
    }
}
