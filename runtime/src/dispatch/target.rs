//! A queue that has passed the gate, whatever its type.

use std::cell::RefCell;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Channel, Claim, Loans, Recording};
use crate::backend::{KernelCall, Operation, Resources, Space, Step, Transfer};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Allocation, Region};
use crate::order::{Access, Touch, Work};
use crate::pool::Taker;

/// The last launch of a queue that runs nothing.
pub type Inspection = RefCell<Option<(KernelCall, Resources)>>;

#[derive(Clone, Copy)]
pub enum Mode<'a> {
    Run,
    Scoped(&'a Loans),
    Record(&'a Recording),
    Inspect(&'a Inspection),
}

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub channel: &'a Channel,
    pub mode: Mode<'a>,
    /// A cancellation flag. Being private, it keeps other layers from making a target.
    pub(super) token: Option<&'a Arc<Allocation>>,
}

impl<'a> Target<'a> {
    /// For the runtime's own work inside a call that has passed the gate. It is neither recorded
    /// nor cancelled, and borrows nothing of a scope.
    pub fn plain(self) -> Self {
        Self { mode: Mode::Run, token: None, ..self }
    }

    #[inline]
    pub fn device(self) -> &'a Device {
        self.channel.device()
    }

    #[inline]
    pub fn is_cancellable(self) -> bool {
        self.token.is_some()
    }

    #[track_caller]
    pub fn allocate(self, bytes: usize) -> Result<Arc<Allocation>> {
        let taker = Taker::Lane(self.channel.lane());
        let allocation = self.device().allocate(Space::Device, bytes, taker)?;
        if let Mode::Record(recording) = self.mode {
            // It is new to each replay, so the poison that the last one left in it is no input.
            let touch = Region::whole(&allocation).touch(Access::Overwrite);
            recording.push([], &[touch], [Arc::clone(&allocation)]);
        }
        Ok(allocation)
    }

    pub fn check_host_memory(self) -> Result<()> {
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
    pub unsafe fn submit(
        self,
        name: &'static str,
        step: &mut Step,
        touches: &[Touch],
        owners: impl FnOnce() -> Vec<Arc<Allocation>>,
    ) -> Result<Option<Claim>> {
        let is_launch = matches!(step, Step::Launch(_));
        match self.mode {
            Mode::Record(recording) => recording.push([step.clone()], touches, owners()),
            Mode::Inspect(_) => {}
            Mode::Run | Mode::Scoped(_) => {
                let work = Work::new(name, Some(Operation::Step(step)), touches);
                // SAFETY: the caller promises the touches.
                return unsafe {
                    if is_launch && self.token.is_some() {
                        self.launch(work)
                    } else {
                        self.channel.enqueue(work)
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
    /// As for `Order::enqueue`.
    #[inline]
    pub unsafe fn launch(self, mut work: Work<'_>) -> Result<Claim> {
        if let Some(token) = self.token {
            let flag = Region::whole(token);
            flag.check_device(self.device())?;
            let touches: SmallVec<[Touch; 8]> =
                work.touches.iter().copied().chain([flag.touch(Access::Read)]).collect();
            work.token = Some(flag.address());
            // SAFETY: the caller promises the rest.
            return unsafe { self.channel.enqueue(Work { touches: &touches, ..work }) };
        }
        // SAFETY: the caller promises it.
        unsafe { self.channel.enqueue(work) }
    }

    pub fn fill(self, to: Region<'_>, pattern: &[u8]) -> Result<Option<Claim>> {
        to.check_device(self.device())?;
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
    pub fn copy(
        self,
        from: Region<'_>,
        to: Region<'_>,
        transfer: Transfer,
    ) -> Result<Option<Claim>> {
        [from, to].into_iter().try_for_each(|region| region.check_device(self.device()))?;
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
