//! One rank's part of a solve, for `warplend-mpi`. It is not a stable interface.
//!
//! The methods record the same work as for one device, into a [`Script`]. The host then drives its
//! loops. It decides only by the results of sums, which are the same on every rank, so all ranks
//! make the same calls, also when one has failed.

mod script;

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Error, Result, ViewMut};

pub(crate) use script::Loop;
pub use script::Script;

use self::script::Part;
use super::control::{LOSSES, Scalars};
use super::scaling::ScaledVectors;
use super::system::System;
use super::{Report, Settings, cycles};
use crate::sparse::{LinearOperator, Preconditioner, check_length};
use crate::{Real, Vector};

/// Waits for a sum, and gives its first element. Every rank gets the same, or else an error.
pub type Verdict = Box<dyn FnOnce() -> Result<f64>>;

/// The ranks of a solve.
pub trait Team {
    /// Queues the sum of each element over all ranks. One rank's `failure` makes it fail on all.
    fn sum(&self, values: ViewMut<'_, f64>, failure: Option<Error>) -> Verdict;
}

/// One rank's solver.
pub struct TeamSolver<T: Real> {
    scalars: Scalars,
    scales: Arc<DeviceBuffer<T>>,
    vectors: ScaledVectors<T>,
    parts: Vec<Part>,
}

impl<T: Real> TeamSolver<T> {
    /// `operator` works on this rank's rows, and puts its exchanges into `script`.
    ///
    /// # Errors
    /// Those of [`Solver::preconditioned`](super::Solver::preconditioned), on this rank alone.
    pub fn new(
        stream: &Stream,
        script: &Script,
        operator: &dyn LinearOperator<T>,
        preconditioner: &mut dyn Preconditioner<T>,
        settings: Settings,
    ) -> Result<Self> {
        let mut system =
            System::new(stream, operator, preconditioner, settings.single_reduction(true))?;
        system.script = Some(script);
        let mut scalars = Scalars::new::<T>(stream, &settings)?;
        let mut vectors = ScaledVectors::new(stream, &system)?;
        stream.record(|r| {
            cycles::record(r, &mut system, &mut scalars, &vectors.b, &mut vectors.x)?;
            script.cut(r)
        })?;
        Ok(Self { scalars, scales: system.scales, vectors, parts: script.parts.take() })
    }

    /// Its settings.
    pub fn settings(&self) -> Settings {
        self.scalars.settings
    }

    /// As for a solver on one device.
    ///
    /// # Errors
    /// Those of [`Solver::set_tolerances`](super::Solver::set_tolerances), on this rank alone.
    pub fn set_tolerances(&mut self, stream: &Stream, settings: Settings) -> Result<()> {
        self.scalars.set_tolerances(stream, settings)
    }

    /// It returns once the last iteration has been queued. With a `failure`, it only tells all
    /// ranks.
    ///
    /// # Errors
    /// On every rank: the `failure` of any, `InvalidInput` if its `b` or `x` has the wrong length,
    /// or the error of its work.
    pub fn solve<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        team: &dyn Team,
        failure: Option<Error>,
        b: &Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<Completion<'h, Report>> {
        let Self { scalars, scales, vectors, parts } = self;
        let mut run = Run { queue, team, failure, replays: Vec::new() };
        let guess = x.view(..if scalars.settings.first_guess { x.len() } else { 0 });
        run.attempt(|| check_length("b", b.len(), vectors.b.len(), "rows on this rank"));
        run.attempt(|| check_length("x", x.len(), vectors.b.len(), "rows on this rank"));
        run.attempt(|| vectors.measure(queue, scales, b, guess));
        let sizes = run.sum(vectors.sizes.as_view_mut().cast()?);
        run.attempt(|| vectors.load(queue, &mut scalars.state, b, guess));
        run.wait(sizes)?;

        run.perform(parts)?;
        run.attempt(|| vectors.store(queue, &mut scalars.state, x));
        let losses = run.sum(scalars.state.view_mut(LOSSES..LOSSES + 2));
        run.wait(losses)?;
        scalars.report(queue)
    }
}

struct Run<'a, 'h, Q> {
    queue: &'a Q,
    team: &'a dyn Team,
    /// After a failure, this rank queues no more work of its own, but goes on talking to the
    /// others.
    failure: Option<Error>,
    /// The latest replays. If the solve fails they are waited for, so that its error is given once.
    replays: Vec<Completion<'h>>,
}

impl<'h, Q: Queue<'h>> Run<'_, 'h, Q> {
    /// More than the graphs of the rounds that can be queued after one that fails.
    const KEPT_REPLAYS: usize = 128;

    fn attempt(&mut self, work: impl FnOnce() -> Result<()>) {
        if self.failure.is_none() {
            self.failure = work().err();
        }
    }

    fn sum(&self, values: ViewMut<'_, f64>) -> Verdict {
        self.team.sum(values, self.failure.clone())
    }

    fn wait(&mut self, verdict: Verdict) -> Result<f64> {
        let outcome = verdict();
        if outcome.is_err() {
            // Dropped unseen, each would give its error to some later wait on the stream.
            self.replays.drain(..).for_each(|replay| _ = replay.wait());
        }
        self.replays.drain(..self.replays.len().saturating_sub(Self::KEPT_REPLAYS));
        outcome
    }

    /// Gives the verdicts of its sums.
    fn perform(&mut self, parts: &mut [Part]) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::new();
        for part in parts {
            match part {
                Part::Work(graph) if self.failure.is_none() => match self.queue.replay(graph) {
                    Ok(replay) => self.replays.push(replay),
                    Err(error) => self.failure = Some(error),
                },
                Part::Work(_) => {}
                Part::Call(call) => self.failure = self.failure.take().or(call().err()),
                Part::Sum(message) => verdicts.push(self.sum(message.as_view_mut())),
                Part::Loop(kind, body) => self.repeat(*kind, body)?,
            }
        }
        Ok(verdicts)
    }

    fn repeat(&mut self, kind: Loop, body: &mut [Part]) -> Result<()> {
        let mut earlier = None;
        loop {
            let mut verdicts = self.perform(body)?.into_iter();
            let due = match kind {
                Loop::Cycles => verdicts.next_back(),
                Loop::Iterations => std::mem::replace(&mut earlier, verdicts.next()),
            };
            if let Some(verdict) = due
                && self.wait(verdict)? == 0.0
            {
                return Ok(());
            }
        }
    }
}
