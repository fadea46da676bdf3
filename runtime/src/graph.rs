//! Work that is recorded once and replayed.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use crate::backend::{Operation, Program, Step};
use crate::claim::Claim;
use crate::memory::{Allocation, Region};
use crate::order::{Access, Touch, Work};
use crate::queue::{Mode, Sealed, Target};
use crate::{DeviceScalar, DeviceSlice, Queue, Result, Stream};

/// Recorded work, which [`Queue::replay`] queues at the cost of one launch.
///
/// It keeps its buffers alive, and a replay sees what they hold then. Values are fixed when they
/// are recorded: use a [`DeviceScalar`] for one that changes. If any part of a replay fails, or
/// any input is poisoned, all its outputs are poisoned.
#[derive(Clone)]
pub struct Graph(Arc<Recorded>);

struct Recorded {
    program: Arc<Program>,
    touches: Vec<Touch>,
    /// The program's state comes last.
    owners: Vec<Arc<Allocation>>,
}

/// The [`Queue`] that [`Queue::record`] passes. Nothing runs, so its completions are done at once.
pub struct Recorder {
    stream: Stream,
    steps: RefCell<Vec<Step>>,
    touches: RefCell<Vec<Touch>>,
    owners: RefCell<Vec<Arc<Allocation>>>,
}

impl Sealed for Recorder {
    fn target(&self) -> Target<'_> {
        Target { stream: &self.stream, mode: Mode::Record(self), token: None }
    }
}

impl Queue<'_> for Recorder {}

impl Recorder {
    pub(crate) fn record(
        stream: &Stream,
        record: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Graph> {
        let (steps, touches, owners) = Default::default();
        let recorder = Self { stream: stream.clone(), steps, touches, owners };
        record(&recorder)?;
        crate::expr::held::release();
        let state = stream.zeros::<u8>(Program::STATE_BYTES)?.allocation;
        // Replays share the state, so they take turns.
        recorder.push(
            [],
            &[Region::whole(&state).touch(Access::Overwrite)],
            vec![Arc::clone(&state)],
        );
        let program = Program {
            steps: recorder.steps.take(),
            state: state.address,
            instances: Default::default(),
        };
        Ok(Graph(Arc::new(Recorded {
            program: Arc::new(program),
            touches: recorder.touches.take(),
            owners: recorder.owners.take(),
        })))
    }

    pub(crate) fn push(
        &self,
        steps: impl IntoIterator<Item = Step>,
        touches: &[Touch],
        owners: Vec<Arc<Allocation>>,
    ) {
        self.steps.borrow_mut().extend(steps);
        let (mut all, mut kept) = (self.touches.borrow_mut(), self.owners.borrow_mut());
        for touch in touches {
            // What the graph has overwritten, or already takes as an input, is no new input.
            let covers = |old: &Touch| {
                old.track == touch.track
                    && old.start <= touch.start
                    && touch.end <= old.end
                    && (old.access != Access::Read || touch.access == Access::Read)
            };
            if !all.iter().any(covers) {
                all.push(*touch);
            }
        }
        for owner in owners {
            if !kept.iter().any(|old| Arc::ptr_eq(old, &owner)) {
                kept.push(owner);
            }
        }
    }

    /// Records a loop that repeats what `body` records for as long as `condition` is not zero.
    ///
    /// The device tests it before each round. A panic or a cancellation also ends the loop. On
    /// drivers older than CUDA 12.4 the host drives it, and a replay blocks until it has ended.
    ///
    /// `body` gets the condition back, so that it can record the work that changes it.
    pub fn repeat_while(
        &self,
        condition: &mut DeviceScalar<u32>,
        body: impl FnOnce(&Self, &mut DeviceScalar<u32>) -> Result<()>,
    ) -> Result<()> {
        crate::expr::held::release();
        let flag = condition.as_view().region;
        flag.check_device(self.device())?;
        self.push([], &[flag.touch(Access::Read)], vec![Arc::clone(flag.owner)]);
        let (address, start) = (flag.address(), self.steps.borrow().len());
        let recorded = body(self, condition);
        crate::expr::held::release();
        let body = self.steps.borrow_mut().split_off(start);
        recorded.map(|()| self.push([Step::While { condition: address, body }], &[], Vec::new()))
    }
}

impl Graph {
    pub(crate) fn replay(&self, target: Target<'_>) -> Result<Option<Claim>> {
        crate::expr::held::release();
        let Recorded { program, touches, owners } = &*self.0;
        Region::whole(&owners[owners.len() - 1]).check_device(target.stream.device())?;
        match target.mode {
            Mode::Record(recorder) => {
                recorder.push(program.steps.iter().cloned(), touches, owners.clone())
            }
            Mode::Inspect(_) => {}
            Mode::Run | Mode::Scoped(_) => {
                // SAFETY: the touches are those of all the steps, and of the state.
                return unsafe {
                    target.launch(Work::new("graph", Some(Operation::Replay(program)), touches))
                }
                .map(Some);
            }
        }
        Ok(None)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "graph of {} steps", self.0.program.steps.len())
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "recorder of {} steps", self.steps.borrow().len())
    }
}
