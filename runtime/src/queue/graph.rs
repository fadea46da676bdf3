//! Work that is recorded once and replayed.

use std::fmt;
use std::sync::Arc;

use super::Queue;
use crate::backend::{Operation, Program, Step};
use crate::dispatch::{Channel, Claim, Mode, Recording, Route, Sealed, Target, confine};
use crate::error::{Error, Result};
use crate::memory::{Allocation, DeviceScalar, DeviceSlice, Region};
use crate::order::{Access, Touch, Work};

/// Recorded work, which [`Queue::replay`] queues at the cost of one launch.
///
/// Queueing a launch can take the host longer than a small kernel takes to run. If a program
/// repeats the same steps many times, as an iterative solver does, [`Queue::record`] them once and
/// replay them. A graph can also hold a [loop](Recorder::repeat_while) that the device ends by
/// itself.
///
/// It keeps its buffers alive, and a replay sees what they hold then. Values are fixed when they
/// are recorded: use a [`DeviceScalar`] for one that changes. If any part of a replay fails, or any
/// input is [poisoned](Error#poison), all its outputs are poisoned.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = stream.scalar(1u32)?;
/// let double = stream.record(|r| (&x * 2).eval_into(r, &mut x).map(drop))?;
/// assert_eq!(x.get()?, 1); // Nothing has run yet.
/// for _ in 0..3 {
///     stream.replay(&double)?;
/// }
/// assert_eq!(x.get()?, 8);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// On a GPU the first replay builds the driver's form of the graph, and so is slower than the rest.
/// A replay does not wait for the device, but replays of one graph never overlap. Clones share the
/// recording. The memory of its buffers is not reused until the last clone has been dropped.
#[derive(Clone)]
pub struct Graph(Arc<Recorded>);

struct Recorded {
    program: Arc<Program>,
    touches: Vec<Touch>,
    owners: Vec<Arc<Allocation>>,
    /// The memory at `program.state`. It is among the owners too.
    state: Arc<Allocation>,
}

impl Drop for Recorded {
    fn drop(&mut self) {
        if self.program.has_loops {
            // The driver waits for the whole GPU before it destroys a graph with a loop.
            let program = Arc::clone(&self.program);
            self.state.device.order().when_idle(Box::new(move || drop(program)));
        }
    }
}

/// The [`Queue`] that [`Queue::record`] passes, which collects work into a [`Graph`].
///
/// Give it to kernels and to other calls in place of a stream. Nothing runs, so its completions are
/// done at once. Host memory cannot be recorded, since a graph outlives any borrow.
///
/// # Examples
/// This loop halves `x` until it is at most 1, and the host waits only for the result.
///
/// ```
/// use warplend::prelude::*;
///
/// let stream = Device::auto()?.stream()?;
/// let mut x = stream.scalar(100.0f32)?;
/// let mut again = stream.scalar(1)?;
/// let halve = stream.record(|r| {
///     r.repeat_while(&mut again, |r, again| {
///         (&x / 2.0).eval_into(r, &mut x)?;
///         x.gt(1.0).eval_into(r, again).map(drop)
///     })
/// })?;
/// stream.replay(&halve)?;
/// assert_eq!(x.get()?, 100.0 / 128.0);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Recording a launch checks it, loads its kernel if that is new, and stores its arguments. A
/// buffer is allocated when it is recorded, and every replay uses that same memory.
pub struct Recorder {
    channel: Channel,
    recording: Recording,
}

impl Sealed<'_> for Recorder {
    fn route(&self) -> Route<'_> {
        Route::new(&self.channel, Mode::Record(&self.recording))
    }
}

impl Queue<'_> for Recorder {}

impl Recorder {
    pub(super) fn record(
        channel: &Channel,
        record: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Graph> {
        let recorder = Self { channel: channel.clone(), recording: Recording::default() };
        record(&recorder)?;
        recorder.take_graph()
    }

    /// Makes a graph of the work so far, if there is any, and goes on with none.
    #[doc(hidden)]
    pub fn cut(&self) -> Result<Option<Graph>> {
        if self.recording.depth.get() > 0 {
            return Err(Error::invalid("a recording cannot be cut inside a loop"));
        }
        self.route().enter();
        let has_steps = !self.recording.steps.borrow().is_empty();
        has_steps.then(|| self.take_graph()).transpose()
    }

    fn take_graph(&self) -> Result<Graph> {
        let target = self.target().plain();
        let state = target.allocate(Program::STATE_BYTES)?;
        target.fill(Region::whole(&state), &[0])?;
        // Replays share the state, so they take turns.
        let touch = Region::whole(&state).touch(Access::Overwrite);
        self.recording.push([], &[touch], [Arc::clone(&state)]);
        let (steps, touches, owners) = self.recording.take();
        let program = Arc::new(Program::new(steps, state.address));
        Ok(Graph(Arc::new(Recorded { program, touches, owners, state })))
    }

    /// Records a loop that repeats what `body` records for as long as `condition` is not zero.
    ///
    /// The device tests it before each round. A panic or a cancellation also ends the loop. Where
    /// the driver has no such loops, as before CUDA 12.4, the host drives it, and a replay blocks
    /// until it has ended.
    ///
    /// `body` gets the condition back, so that it can record the work that changes it.
    ///
    /// # Errors
    /// `InvalidInput` if `condition` belongs to another device, or the error of `body`. A failure
    /// in a round comes from the wait for the replay.
    pub fn repeat_while(
        &self,
        condition: &mut DeviceScalar<u32>,
        body: impl FnOnce(&Self, &mut DeviceScalar<u32>) -> Result<()>,
    ) -> Result<()> {
        let flag = condition.as_view().region;
        let recording = &self.recording;
        flag.check_device(self.target().device())?;
        recording.push([], &[flag.touch(Access::Read)], [Arc::clone(flag.owner)]);
        let address = flag.address();
        let start = recording.steps.borrow().len();
        recording.depth.update(|depth| depth + 1);
        let recorded = body(self, condition);
        recording.depth.update(|depth| depth - 1);
        // What the body has held back belongs in the loop.
        self.route().enter();
        let body = recording.steps.borrow_mut().split_off(start);
        recorded.map(|()| recording.push([Step::While { condition: address, body }], &[], []))
    }

    /// Runs `body`, which must record work that writes `output`. Meanwhile it is an error for this
    /// thread to run work on `input`, on `output`, or on what `body` has recorded a write of.
    #[doc(hidden)]
    pub fn confine<I: DeviceSlice, O: DeviceSlice>(
        &self,
        input: &I,
        output: &mut O,
        body: impl FnOnce(&mut O) -> Result<()>,
    ) -> Result<()> {
        let regions = [input.as_view().region, output.as_view().region];
        confine(&self.recording, regions.map(|region| region.touch(Access::Read)), || body(output))
    }
}

impl Graph {
    pub(crate) fn replay(&self, target: Target<'_>) -> Result<Option<Claim>> {
        let Recorded { program, touches, owners, state } = &*self.0;
        Region::whole(state).check_device(target.device())?;
        match target.mode {
            Mode::Record(recording) => {
                recording.push(program.steps.iter().cloned(), touches, owners.iter().cloned())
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
        write!(f, "recorder of {} steps", self.recording.steps.borrow().len())
    }
}
