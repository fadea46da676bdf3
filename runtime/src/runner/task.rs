//! A task, and its life from start to report.

use std::panic::Location;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::time::Instant;

use super::State;
use crate::backend::StreamKind;
use crate::device::Device;
use crate::dispatch::{Channel, Loans};
use crate::error::{Error, ErrorKind, Result};
use crate::queue::{Scope, Stream};
use crate::sync::lock;
use crate::unwind;

/// Work that owns its data, and can run on any device.
pub trait Task: Send + 'static {
    /// Queues launches and copies, which may borrow the task. It should not wait for them.
    ///
    /// If a GPU runs out of memory, this is called again on the CPU. So leave the inputs as they are.
    ///
    /// # Errors
    /// Pass on the errors of the calls that you make. `OutOfMemory` on a device leads to that
    /// second call. Any other error, and any later [failure of the work](crate::Completion#errors),
    /// becomes the [`Outcome::result`].
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()>;

    /// Tasks of one kind take about equally long. By default, it is the type's name.
    fn kind(&self) -> &'static str {
        std::any::type_name::<Self>()
    }
}

/// Where a task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// On the caller's thread, or on one of the runner's after a device has run out of memory.
    Cpu,
    /// On this one of [`Runner::devices`](super::Runner::devices).
    Device(usize),
}

/// A task that has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The task, with its results.
    pub task: T,
    /// How it went.
    pub result: Result<()>,
    /// Where it ran in the end.
    pub place: Place,
}

/// A task together with its callback, whatever their types.
trait ErasedTask: Send {
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()>;
    fn report(self: Box<Self>, result: Result<()>, place: Place);
}

impl<T: Task, F: FnOnce(Outcome<T>) + Send> ErasedTask for (T, F) {
    fn run<'s>(&'s mut self, scope: &Scope<'s, '_>) -> Result<()> {
        self.0.run(scope)
    }

    fn report(self: Box<Self>, result: Result<()>, place: Place) {
        (self.1)(Outcome { task: self.0, result, place });
    }
}

/// A task on its way to its report. Dropping it leaks the task, which work may still borrow.
pub struct Job {
    /// It is not a `Box`, since moving one would invalidate the borrows that queued work has of it.
    task: NonNull<dyn ErasedTask>,
    kind: &'static str,
    /// How many tasks were in its place when it started, itself included.
    crowd: usize,
    since: Instant,
}

// SAFETY: it owns the task, which is `Send`.
unsafe impl Send for Job {}

/// A job whose work has been queued.
pub struct Flight {
    job: Job,
    loans: Loans,
    queued: Result<()>,
}

impl Job {
    pub fn new<T: Task>(
        task: T,
        report: impl FnOnce(Outcome<T>) + Send + 'static,
        kind: &'static str,
        crowd: usize,
    ) -> Self {
        Self {
            task: NonNull::from(Box::leak(Box::new((task, report)))),
            kind,
            crowd,
            since: Instant::now(),
        }
    }

    pub fn start(mut self, stream: Result<Stream>) -> Flight {
        let loans = Loans::default();
        // SAFETY: the task is not touched again until the flight has settled its loans.
        let run = || Scope::run(&loans, &stream?, |scope| unsafe { self.task.as_mut() }.run(scope));
        let queued = unwind::contain(run).unwrap_or_else(|message| {
            Err(Error::new(ErrorKind::TaskPanic, format!("the task panicked: {message}")))
        });
        Flight { job: self, loans, queued }
    }

    pub fn run_here(mut self, state: &Mutex<State>) {
        self.since = Instant::now();
        let inline = Channel::new(&Device::cpu(), StreamKind::Inline).map(Stream::new);
        let (job, result) = self.start(inline).finish();
        job.report(state, result, Place::Cpu);
    }

    pub fn report(self, state: &Mutex<State>, result: Result<()>, place: Place) {
        let time = self.since.elapsed();
        let mut state = lock(state);
        let stats = state.stats(place);
        stats.tasks += 1;
        stats.time += time;
        stats.in_flight -= 1;
        if result.is_ok() {
            state.estimates.learn(self.kind, place, time, self.crowd);
        }
        drop(state);
        // SAFETY: a job that is not in a flight has lent nothing.
        unsafe { Box::from_raw(self.task.as_ptr()) }.report(result, place);
    }
}

impl Flight {
    pub fn has_ended(&self) -> bool {
        self.loans.is_done()
    }

    pub fn finish(self) -> (Job, Result<()>) {
        // SAFETY: what was lent is a part of the task, which nothing has touched since.
        let result = unsafe { self.loans.settle(self.queued, Location::caller()) };
        if result.is_err() {
            // A second failure must not fail the next task on a shared stream.
            self.loans.orphan_failures();
        }
        (self.job, result)
    }
}
