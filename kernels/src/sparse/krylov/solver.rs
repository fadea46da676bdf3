//! A solver, with its workspace.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Graph, Recorder, Result};

use super::control::Scalars;
use super::resident_cg::{Placement, Workspace};
use super::scaling::ScaledVectors;
use super::system::System;
use super::{DeviceReport, Method, Report, Settings, cycles};
use crate::sparse::{
    DeviceMatrix, Identity, Jacobi, LinearOperator, Operator, Preconditioner, check_length,
};
use crate::{Real, Vector};

#[derive(Debug)]
enum Plan<T: Real> {
    /// One cooperative kernel.
    Resident { matrix: DeviceMatrix<T>, workspace: Workspace<T> },
    /// A graph with loops.
    Recorded { graph: Graph, vectors: ScaledVectors<T> },
}

/// Solves systems with one operator. Its workspace is made once, and reused by every solve.
///
/// It sees the [new values](DeviceMatrix::set_values) of its matrix, and what a preconditioner's
/// `refresh` computes from them, so one solver serves all the steps of a simulation.
#[derive(Debug)]
pub struct Solver<T: Real> {
    len: usize,
    scalars: Scalars,
    scales: Arc<DeviceBuffer<T>>,
    plan: Plan<T>,
}

struct MatrixFree<'a, T: Real> {
    len: usize,
    apply: Operator<'a, T>,
}

impl<T: Real> LinearOperator<T> for MatrixFree<'_, T> {
    fn size(&self) -> usize {
        self.len
    }

    fn apply(&self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        (self.apply)(recorder, x, y)
    }
}

impl<T: Real> Solver<T> {
    /// A solver for a square matrix, with Jacobi unless the settings turn that off.
    pub fn new(stream: &Stream, matrix: &DeviceMatrix<T>, settings: Settings) -> Result<Self> {
        match settings.jacobi {
            true => Self::preconditioned(stream, matrix, &mut Jacobi::new(matrix), settings),
            false => Self::preconditioned(stream, matrix, &mut Identity, settings),
        }
    }

    /// A solver for an operator on vectors of `len` elements, with a preconditioner or with none.
    ///
    /// It applies no Jacobi, whatever the settings say, since it cannot see a diagonal. For a matrix
    /// with a preconditioner of your own, [`preconditioned`](Self::preconditioned) is faster.
    ///
    /// # Errors
    /// If either closure uses its vectors on a stream or on the host, or records no write of its output.
    pub fn matrix_free(
        stream: &Stream,
        len: usize,
        operator: Operator<'_, T>,
        preconditioner: Option<Operator<'_, T>>,
        settings: Settings,
    ) -> Result<Self> {
        let operator = &MatrixFree { len, apply: operator };
        match preconditioner {
            Some(mut closure) => Self::preconditioned(stream, operator, &mut closure, settings),
            None => Self::preconditioned(stream, operator, &mut Identity, settings),
        }
    }

    /// A solver for any operator, with any preconditioner. It borrows neither beyond this call.
    ///
    /// # Errors
    /// If the sizes or the settings do not fit, or if either lets work escape its recorder.
    pub fn preconditioned(
        stream: &Stream,
        operator: &dyn LinearOperator<T>,
        preconditioner: &mut dyn Preconditioner<T>,
        settings: Settings,
    ) -> Result<Self> {
        let mut system = System::new(stream, operator, preconditioner, settings)?;
        let len = system.len;
        let mut scalars = Scalars::new::<T>(stream, &settings)?;
        let plan = if let Some(matrix) = operator.as_matrix()
            && settings.method == Method::Cg
            && !settings.true_residual
            && !settings.single_reduction
            && system.is_fused()
            && let Some(placement) = Placement::choose::<T>(stream.device(), len)
        {
            Plan::Resident {
                matrix: matrix.clone(),
                workspace: Workspace::new(stream, len, placement)?,
            }
        } else {
            let mut vectors = ScaledVectors::new(stream, &system)?;
            let graph = stream.record(|r| {
                cycles::record(r, &mut system, &mut scalars, &vectors.b, &mut vectors.x)
            })?;
            Plan::Recorded { graph, vectors }
        };
        Ok(Self { len, scalars, scales: system.scales, plan })
    }

    /// Queues a whole solve of `A x = b`, and returns at once.
    ///
    /// Later work can use `x` without a wait. On a [`cancellable`](Stream::cancellable) queue, the
    /// solve stops within a few iterations of its token. A solve can be recorded in a graph. It then has
    /// no report to wait for: ask for the [`report`](Self::report) after a replay.
    pub fn solve<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        b: &Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<Completion<'h, Report>> {
        self.enqueue(queue, b, x, self.scalars.settings.first_guess)?;
        if queue.is_recording() {
            return Ok(Completion::without_value(no_report_yet()));
        }
        // The report is computed from the solve, so its completion carries any failure of that.
        self.scalars.report(queue)
    }

    /// As [`solve`](Self::solve), but the report stays on the device, where a graph can use it.
    pub fn solve_on_device<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        b: &Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<DeviceReport> {
        self.enqueue(queue, b, x, self.scalars.settings.first_guess)?;
        self.scalars.device_report(queue)
    }

    /// Brings the report of the latest solve to the host, also of one in a graph or in another solver.
    /// Before the first, it tells of no iterations and no convergence.
    pub fn report<'h>(&self, queue: &impl Queue<'h>) -> Result<Completion<'h, Report>> {
        if queue.is_recording() { Err(no_report_yet()) } else { self.scalars.report(queue) }
    }

    /// Its settings.
    pub fn settings(&self) -> Settings {
        self.scalars.settings
    }

    /// Queues a change of `rtol`, `atol`, `divtol` and `max_iterations`, as in
    /// `solver.set_tolerances(&stream, solver.settings().rtol(1e-3))`. Recorded solves see it too.
    ///
    /// # Errors
    /// If any other setting differs from the solver's, or if the history has no room for the iterations.
    pub fn set_tolerances<'h>(&mut self, queue: &impl Queue<'h>, settings: Settings) -> Result<()> {
        self.scalars.set_tolerances(queue, settings)
    }

    fn enqueue<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        b: &Vector<T>,
        x: &mut Vector<T>,
        has_guess: bool,
    ) -> Result<()> {
        check_length("b", b.len(), self.len, "rows")?;
        check_length("x", x.len(), self.len, "columns")?;
        let Self { scalars, scales, plan, .. } = self;
        match plan {
            Plan::Resident { matrix, workspace } => {
                let matrix = matrix.sliced().expect("only a sliced matrix is resident");
                workspace.solve(queue, matrix, scales, scalars, b, x, has_guess)
            }
            Plan::Recorded { graph, vectors } => {
                let guess = x.view(..if has_guess { x.len() } else { 0 });
                vectors.measure(queue, scales, b, guess)?;
                vectors.load(queue, &mut scalars.state, b, guess)?;
                queue.replay(graph)?;
                vectors.store(queue, &mut scalars.state, x)
            }
        }
    }
}

/// An inner solve, from zero. It varies with its vector, so the outer method should be
/// [`Method::FlexibleGmres`].
impl<T: Real> Preconditioner<T> for Solver<T> {
    fn apply(&mut self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        self.enqueue(recorder, x, y, false)
    }
}

fn no_report_yet() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "a recorded solve has no report until its graph is replayed: call `Solver::report` after \
         the replay, or use `solve_on_device`",
    )
}
