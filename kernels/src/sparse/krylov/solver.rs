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

/// Solves `A x = b` for one operator `A`, by a Krylov [`Method`].
///
/// Make it with [`new`](Self::new) for a matrix with Jacobi, with
/// [`preconditioned`](Self::preconditioned) for any other preconditioner or operator, or with
/// [`matrix_free`](Self::matrix_free) for closures.
///
/// It sees the [new values](DeviceMatrix::set_values) of its matrix, and what a preconditioner's
/// `refresh` computes from them, so one solver serves all the steps of a simulation.
///
/// # Examples
/// A solve that does not converge is not an `Err`, so look at the [`Report`].
///
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::{CsrMatrix, Method, Settings, Solver};
///
/// let stream = Device::auto()?.stream()?;
/// let triplets = [(0, 0, 4.0f64), (0, 1, 1.0), (1, 0, 2.0), (1, 1, 3.0)];
/// let a = CsrMatrix::from_triplets(2, 2, &triplets)?.upload(&stream)?;
/// let mut solver = Solver::new(&stream, &a, Settings::new(Method::Gmres))?;
///
/// let b = Vector::from_slice(&stream, &[6.0, 8.0])?;
/// let mut x = Vector::zeros(&stream, 2)?;
/// let report = solver.solve(&stream, &b, &mut x)?.wait()?;
/// assert!(report.reason.is_converged());
///
/// let x = x.to_vec()?;
/// assert!((x[0] - 1.0).abs() < 1e-9);
/// assert!((x[1] - 2.0).abs() < 1e-9);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// The workspace is made with the solver, and reused by every solve. It holds this many vectors,
/// and in most methods one more with a preconditioner other than Jacobi:
///
/// | Method | Vectors |
/// |---|---|
/// | CG | 5 |
/// | BiCGStab | 7 |
/// | MINRES | 9 |
/// | GMRES | `restart + 4` |
/// | flexible GMRES | `2 * restart + 5` |
///
/// The stopping tests run on the device, so the host queues the same work whatever the number of
/// iterations: three launches, and one replay of a graph with loops. It waits only when you wait
/// for the report. The exception is a driver before CUDA 12.4, which has no such loops, so that a
/// solve blocks until it ends.
///
/// CG with Jacobi or with no preconditioner is one cooperative launch instead, if the rows are of
/// similar length and three vectors fit into the GPU's shared memory. That launch needs less
/// workspace, and can fill the GPU until the solve ends.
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
    ///
    /// # Errors
    /// `InvalidInput` if the matrix is not square, or the settings are outside [their
    /// limits](Settings#limits). See also [the common errors](crate#errors).
    pub fn new(stream: &Stream, matrix: &DeviceMatrix<T>, settings: Settings) -> Result<Self> {
        match settings.jacobi {
            true => Self::preconditioned(stream, matrix, &mut Jacobi::new(matrix), settings),
            false => Self::preconditioned(stream, matrix, &mut Identity, settings),
        }
    }

    /// A solver for an operator on vectors of `len` elements, with a preconditioner or with none.
    ///
    /// It applies no Jacobi, whatever the settings say, since it cannot see a diagonal. For a
    /// matrix with a preconditioner of your own, [`preconditioned`](Self::preconditioned) is
    /// faster.
    ///
    /// # Errors
    /// `InvalidInput` if the settings are outside [their limits](Settings#limits), or if either
    /// closure uses its vectors on a stream or on the host, or records no write of its output. An
    /// error that a closure returns is passed on. See also [the common errors](crate#errors).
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
    /// `InvalidInput` if:
    ///
    /// - the operator is a matrix that is not square, or the preconditioner is for another size;
    /// - the settings are outside [their limits](Settings#limits);
    /// - the operator or the preconditioner uses its vectors on a stream or on the host, or records
    ///   no write of its output.
    ///
    /// An error that either returns from its `apply` is passed on. See also [the common
    /// errors](crate#errors).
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
            && let Some(placement) =
                settings.placement.or_else(|| Placement::choose::<T>(stream.device(), len))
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
    /// solve stops within a few iterations of its token. A solve can be recorded in a graph. It
    /// then has no report to wait for: ask for the [`report`](Self::report) after a replay.
    ///
    /// # Errors
    /// `InvalidInput` unless `b` and `x` each have an element for each row. See also [the common
    /// errors](crate#errors).
    ///
    /// The completion gives `Cancelled` for a cancelled solve, the error of a poisoned input, or
    /// `Unsupported` if the solve was recorded. A failure to converge is no error: the report has
    /// its [`Reason`](super::Reason).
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
    ///
    /// # Errors
    /// `InvalidInput` unless `b` and `x` each have an element for each row. See also [the common
    /// errors](crate#errors).
    pub fn solve_on_device<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        b: &Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<DeviceReport> {
        self.enqueue(queue, b, x, self.scalars.settings.first_guess)?;
        self.scalars.device_report(queue)
    }

    /// Brings the report of the latest solve to the host, also of one in a graph or in another
    /// solver. Before the first, it tells of no iterations and no convergence.
    ///
    /// # Errors
    /// `Unsupported` if `queue` is recording a graph. The completion gives the error of the latest
    /// solve, if that failed or was cancelled. See also [the common errors](crate#errors).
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
    /// `InvalidInput` if a tolerance is outside [its limits](Settings#limits), if any other setting
    /// differs from the solver's, or if there is a history and `max_iterations` is above what the
    /// solver was made with. See also [the common errors](crate#errors).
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
