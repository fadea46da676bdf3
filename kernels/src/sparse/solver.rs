//! A solver, with its workspace.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Graph, Recorder, Result};

use super::control::Scalars;
use super::matrix::Storage;
use super::resident_cg::{Home, Workspace};
use super::sliced::SlicedMatrix;
use super::{DeviceMatrix, Method, Report, Settings, cg, check_length, gmres, invalid};
use crate::{Real, Vector};

/// A linear map of your own: it records work that sets all of its last vector from the one before.
///
/// It is called while a solver is made, and the work is replayed in every iteration.
pub type Operator<'a, T> = &'a dyn Fn(&Recorder, &Vector<T>, &mut Vector<T>) -> Result<()>;

/// What the methods record their work from.
pub struct System<'a, T: Real> {
    pub operator: Operator<'a, T>,
    /// The operator's matrix, if a kernel of the method's own can multiply by it.
    pub sliced: Option<&'a SlicedMatrix<T>>,
    pub preconditioner: Option<Operator<'a, T>>,
    /// Without a preconditioner, the factors of the residual. Empty stands for ones.
    pub scales: &'a DeviceBuffer<T>,
    pub settings: Settings,
}

#[derive(Debug)]
enum Plan<T: Real> {
    /// One cooperative kernel.
    Resident { storage: Arc<Storage<T>>, scales: Arc<DeviceBuffer<T>>, workspace: Workspace<T> },
    /// A graph with a loop, over these two vectors.
    Recorded { graph: Graph, b: Vector<T>, x: Vector<T> },
}

/// Solves systems with one operator. Its workspace is made once, and reused by every solve.
#[derive(Debug)]
pub struct Solver<T: Real> {
    len: usize,
    first_guess: bool,
    scalars: Scalars,
    plan: Plan<T>,
}

impl<T: Real> Solver<T> {
    /// A solver for a square matrix.
    pub fn new(stream: &Stream, matrix: &DeviceMatrix<T>, settings: Settings) -> Result<Self> {
        let len = matrix.rows();
        if len != matrix.columns() {
            return Err(invalid(format!(
                "a solver needs a square matrix, and this one is {len} x {}",
                matrix.columns()
            )));
        }
        settings.check()?;
        let scales = if settings.jacobi {
            Arc::clone(&matrix.inverse_diagonal)
        } else {
            stream.zeros(0)?.into()
        };
        let sliced =
            if let Storage::Sliced(sliced) = &*matrix.storage { Some(sliced) } else { None };
        if settings.method == Method::Cg
            && sliced.is_some()
            && let Some(home) = Home::choose::<T>(stream.device(), len)
        {
            let plan = Plan::Resident {
                storage: Arc::clone(&matrix.storage),
                scales,
                workspace: Workspace::new(stream, len, home)?,
            };
            return Ok(Self {
                len,
                first_guess: settings.first_guess,
                scalars: Scalars::new(stream, &settings)?,
                plan,
            });
        }
        Self::record(
            stream,
            len,
            &System {
                operator: &|r, x, y| matrix.multiply(r, x, y),
                sliced,
                preconditioner: None,
                scales: &scales,
                settings,
            },
        )
    }

    /// A solver for an operator on vectors of `len` elements, with a preconditioner or with none.
    ///
    /// To precondition a matrix your own way, pass `&|r, x, y| matrix.multiply(r, x, y)`.
    pub fn matrix_free(
        stream: &Stream,
        len: usize,
        operator: Operator<'_, T>,
        preconditioner: Option<Operator<'_, T>>,
        settings: Settings,
    ) -> Result<Self> {
        settings.check()?;
        Self::record(
            stream,
            len,
            &System { operator, sliced: None, preconditioner, scales: &stream.zeros(0)?, settings },
        )
    }

    fn record(stream: &Stream, len: usize, system: &System<'_, T>) -> Result<Self> {
        let Settings { method, first_guess, .. } = system.settings;
        let mut scalars = Scalars::new(stream, &system.settings)?;
        let (mut b, mut x) = (Vector::zeros(stream, len)?, Vector::zeros(stream, len)?);
        let graph = stream.record(|r| {
            let mut running = r.scratch_scalar()?;
            scalars.reset(r, &mut running)?;
            if !first_guess {
                r.fill(&mut x, T::ZERO)?;
            }
            let record = if method == Method::Cg { cg::record } else { gmres::record };
            record(r, system, &mut scalars, &mut running, &mut b, &mut x)
        })?;
        Ok(Self { len, first_guess, scalars, plan: Plan::Recorded { graph, b, x } })
    }

    /// Queues a whole solve of `A x = b`, and returns at once.
    ///
    /// Later work can use `x` without a wait. On a [`cancellable`](Stream::cancellable) queue, the
    /// solve stops within a few iterations of its token.
    pub fn solve<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        b: &Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<Completion<'h, Report>> {
        check_length("b", b.len(), self.len, "rows")?;
        check_length("x", x.len(), self.len, "columns")?;
        // The guards live until the report's own, which then tells any failure.
        match &mut self.plan {
            Plan::Resident { storage, scales, workspace } => {
                let Storage::Sliced(matrix) = &**storage else {
                    unreachable!("only a sliced matrix is resident")
                };
                workspace.solve(
                    queue,
                    matrix,
                    scales,
                    &mut self.scalars,
                    b,
                    x,
                    self.first_guess,
                )?;
            }
            Plan::Recorded { graph, b: own_b, x: own_x } => {
                queue.copy(b, own_b)?;
                if self.first_guess {
                    queue.copy(x, own_x)?;
                }
                queue.replay(graph)?;
                queue.copy(own_x, x)?;
            }
        }
        self.scalars.report(queue)
    }
}

/// The most iterations that a round of a graph's loop holds. A round costs a few microseconds,
/// while a kernel that finds the solve stopped costs one.
pub fn rounds_of<T: Real>(system: &System<'_, T>, most: usize) -> usize {
    if system.sliced.is_some() { most } else { 1 }
}
