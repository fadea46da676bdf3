//! Runs each task on a GPU if one has room, and otherwise on the caller's thread.
//!
//! ```
//! use warplend::prelude::*;
//! use warplend::runner::{Runner, Settings, Task};
//! use warplend::{Result, Scope};
//!
//! #[kernel]
//! fn square(t: Thread, x: &[f32], y: Disjoint<f32>) {
//!     y.each(t).for_each(|(i, y)| *y = x[i] * x[i]);
//! }
//!
//! struct Squares(Vec<f32>, Vec<f32>);
//!
//! impl Task for Squares {
//!     fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()> {
//!         square(scope, self.0.len(), &self.0, write_only(&mut self.1)).map(drop)
//!     }
//! }
//!
//! let runner = Runner::new(Settings::default())?;
//! let outcome = runner.execute(Squares(vec![3.0; 100], vec![0.0; 100])).wait();
//! outcome.result?;
//! assert_eq!(outcome.task.1[0], 9.0);
//! # Ok::<(), warplend::Error>(())
//! ```

mod pending;
mod policy;
mod retries;
mod submitter;
mod task;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::device::Device;
use crate::error::Result;
use crate::sync::lock;
use policy::Estimates;
use submitter::Submitter;
use task::Job;

pub use pending::Pending;
pub use policy::Policy;
pub use task::{Outcome, Place, Task};

/// Which devices a [`Runner`] uses, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    devices: Option<Vec<Device>>,
    max_in_flight: usize,
    policy: Policy,
}

impl Default for Settings {
    fn default() -> Self {
        Self { devices: None, max_in_flight: 2, policy: Policy::GpuIfRoom }
    }
}

impl Settings {
    /// The devices to offload to. At first they are all GPUs, or those that `WARPLEND_DEVICE` names.
    pub fn devices(self, devices: impl IntoIterator<Item = Device>) -> Self {
        Self { devices: Some(devices.into_iter().collect()), ..self }
    }

    /// The most tasks in flight on each device, at first 2. With 0, all run on the CPU.
    pub fn max_in_flight(self, max_in_flight: usize) -> Self {
        Self { max_in_flight, ..self }
    }

    /// How a task's place is chosen.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }
}

/// What a runner has done in one place.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The tasks that have ended there, well or not.
    pub tasks: u64,
    /// Their times from start to end, added up.
    pub time: Duration,
    /// The tasks that are there now.
    pub in_flight: usize,
    /// The most that have been there at once.
    pub peak_in_flight: usize,
}

/// What callers and submitters share.
#[derive(Debug, Default)]
struct State {
    cpu: Stats,
    /// The counts of each device, and whether it has faulted.
    devices: Vec<(Stats, bool)>,
    estimates: Estimates,
}

impl State {
    fn stats(&mut self, place: Place) -> &mut Stats {
        match place {
            Place::Cpu => &mut self.cpu,
            Place::Device(index) => &mut self.devices[index].0,
        }
    }

    /// Counts a task that starts in `place`, and gives how many are there now.
    fn enter(&mut self, place: Place) -> usize {
        let stats = self.stats(place);
        stats.in_flight += 1;
        stats.peak_in_flight = stats.peak_in_flight.max(stats.in_flight);
        stats.in_flight
    }
}

/// Spreads tasks over GPUs and the threads that bring them. No caller ever waits for a GPU.
///
/// Use it when many threads have small, independent jobs, as in a server or a thread pool. A
/// [`Task`] goes to a GPU if one has room. Otherwise the calling thread runs the same kernels on
/// the CPU, so that neither stands idle. For one large job, a [`Stream`](crate::Stream) is simpler.
///
/// # Examples
/// The [module's example](self) shows a task with a kernel.
///
/// ```
/// use warplend::prelude::*;
/// use warplend::runner::{Runner, Settings, Task};
/// use warplend::{Result, Scope};
///
/// struct Fill(u32, Vec<u32>);
///
/// impl Task for Fill {
///     fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()> {
///         let mut buffer = scope.scratch(self.1.len())?;
///         scope.fill(&mut buffer, self.0)?;
///         scope.download(&buffer, &mut self.1).map(drop)
///     }
/// }
///
/// let runner = Runner::new(Settings::default().devices([Device::auto()?]))?;
/// let started: Vec<_> = (0..4).map(|value| runner.execute(Fill(value, vec![9; 2]))).collect();
/// for (value, pending) in (0..4).zip(started) {
///     let outcome = pending.wait();
///     outcome.result?;
///     assert_eq!(outcome.task.1, [value; 2]);
/// }
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It has a thread for each device, which polls while tasks are in flight there.
/// [`execute`](Self::execute) makes a few small allocations. It returns at once if the task goes to
/// a device, and otherwise blocks until it has run the task. Dropping the runner waits for the
/// tasks in flight.
#[derive(Debug)]
pub struct Runner {
    settings: Settings,
    state: Arc<Mutex<State>>,
    devices: Arc<[Device]>,
    submitters: Vec<Submitter>,
}

impl Runner {
    /// Starts a thread for each device, which alone talks to its driver.
    ///
    /// # Errors
    /// `Driver` if a thread cannot be started. If the settings name no devices, it opens them, and
    /// so has the errors of [`Device::auto`] and [`Device::cuda`] too.
    pub fn new(mut settings: Settings) -> Result<Self> {
        let devices = match settings.devices.take() {
            _ if settings.max_in_flight == 0 => Vec::new(),
            Some(devices) => devices,
            None if !Device::auto()?.is_gpu() => Vec::new(),
            None if std::env::var("WARPLEND_DEVICE").is_ok_and(|choice| choice.contains(':')) => {
                vec![Device::auto()?]
            }
            None => (0..Device::cuda_count()).map(Device::cuda).collect::<Result<_>>()?,
        };
        let state = Arc::new(Mutex::new(State {
            devices: vec![Default::default(); devices.len()],
            ..State::default()
        }));
        let submitters = devices
            .iter()
            .enumerate()
            .map(|(index, device)| Submitter::start(index, device, Arc::clone(&state)))
            .collect::<Result<_>>()?;
        Ok(Self { settings, state, devices: devices.into(), submitters })
    }

    /// Starts a task on a device and returns at once, or else runs it here.
    ///
    /// A failure of the task is in its [`Outcome`], and so is a panic, as an error of kind
    /// `TaskPanic`.
    pub fn execute<T: Task>(&self, task: T) -> Pending<T> {
        Pending::new(Arc::clone(&self.devices), |report| self.execute_with(task, report))
    }

    /// As [`execute`](Self::execute), with a callback for the outcome. It gives the place where the
    /// task starts. For a device, the callback runs on that device's thread, so keep it short.
    ///
    /// # Panics
    /// If `report` panics after the task has run on this thread.
    pub fn execute_with<T: Task>(
        &self,
        task: T,
        report: impl FnOnce(Outcome<T>) + Send + 'static,
    ) -> Place {
        let kind = task.kind();
        let mut state = lock(&self.state);
        let has_room = |&(_, (stats, has_faulted)): &(usize, &(Stats, bool))| {
            !has_faulted && stats.in_flight < self.settings.max_in_flight
        };
        let emptiest = state
            .devices
            .iter()
            .enumerate()
            .filter(has_room)
            .map(|(index, (stats, _))| (stats.in_flight, index))
            .min();
        let chosen = emptiest.filter(|&(ahead, _)| {
            self.settings.policy == Policy::GpuIfRoom || state.estimates.prefers_device(kind, ahead)
        });
        let place = chosen.map_or(Place::Cpu, |(_, index)| Place::Device(index));
        let job = Job::new(task, report, kind, state.enter(place));
        drop(state);
        match place {
            Place::Cpu => job.run_here(&self.state),
            Place::Device(index) => self.submitters[index].send(job),
        }
        place
    }

    /// The devices that it offloads to, in the order of [`Place::Device`].
    pub fn devices(&self) -> impl ExactSizeIterator<Item = &Device> {
        self.devices.iter()
    }

    /// What it has done in a place. For a device that it lacks, that is nothing.
    pub fn stats(&self, place: Place) -> Stats {
        match place {
            Place::Device(index) if index >= self.submitters.len() => Stats::default(),
            _ => *lock(&self.state).stats(place),
        }
    }
}
