//! A solver for a distributed matrix.

use std::fmt;

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Result};
use warplend_kernels::Real;
use warplend_kernels::sparse::team::{Script, TeamSolver};
use warplend_kernels::sparse::{Identity, Jacobi, Preconditioner, Report, Settings, Solver};

use super::matrix::Scripted;
use super::{DistributedMatrix, DistributedVector, Partition};
use crate::collectives::Ranks;
use crate::protocol::Subject;

/// Solves systems with a [`DistributedMatrix`], by the methods and the settings of [`Solver`].
///
/// All ranks make each of its calls, with the same settings, and get the same report.
///
/// # Examples
/// ```no_run
/// # use warplend::prelude::*;
/// # use warplend_mpi::mpi::{self, Threading};
/// # use warplend_mpi::Communicator;
/// use warplend_kernels::sparse::{Method, Settings};
/// use warplend_mpi::{DistributedMatrix, DistributedSolver, DistributedVector, Partition};
///
/// # let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
/// # let ranks = Communicator::new(&universe.world())?;
/// # let stream = ranks.device().stream()?;
/// let n = 1000;
/// let rows = Partition::even(&ranks, n)?;
/// let ring = |i: usize| [(i, (i + n - 1) % n, -1.0), (i, i, 3.0), (i, (i + 1) % n, -1.0)];
/// let a = DistributedMatrix::from_triplets(&stream, &rows, rows.owned().flat_map(ring))?;
/// let mut solver = DistributedSolver::new(&stream, &a, Settings::new(Method::Cg))?;
///
/// let b = DistributedVector::from_fn(&stream, &rows, |i| (i as f64).sin())?;
/// let mut x = DistributedVector::zeros(&stream, &rows)?;
/// let report = solver.solve(&stream, &b, &mut x)?.wait()?;
/// assert!(report.reason.is_converged());
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Each rank has about the workspace of a [`Solver`] for its own rows. Each product needs an
/// exchange of ghosts, and each iteration all-reduces: CG has one, and GMRES two. The host drives
/// the iterations, so [`solve`](Self::solve) blocks until near the end, and cannot be recorded in a
/// graph.
///
/// With one rank it is a plain `Solver`, whose solve returns at once.
pub struct DistributedSolver<T: Real> {
    partition: Partition,
    subject: Subject,
    plan: Plan<T>,
}

enum Plan<T: Real> {
    /// One rank has nobody to talk to.
    Alone(Solver<T>),
    Together(TeamSolver<T>),
}

impl<T: Real> DistributedSolver<T> {
    /// A solver with Jacobi, unless the settings turn that off. It waits for the other ranks.
    ///
    /// # Errors
    /// `InvalidInput` on every rank if their settings differ, or are outside [their
    /// limits](Settings#limits). See also [the common errors](crate#errors).
    pub fn new(stream: &Stream, matrix: &DistributedMatrix<T>, settings: Settings) -> Result<Self> {
        match settings.wants_jacobi() {
            true => Self::preconditioned(
                stream,
                matrix,
                &mut Jacobi::new(matrix.local_block()),
                settings,
            ),
            false => Self::preconditioned(stream, matrix, &mut Identity, settings),
        }
    }

    /// As [`new`](Self::new), with each rank's own preconditioner of its
    /// [`local_block`](DistributedMatrix::local_block), such as ILU or multigrid.
    ///
    /// It sees nothing of the other ranks, so the iterations grow with their number.
    ///
    /// # Errors
    /// Those of [`new`](Self::new). If any rank has an error of [`Solver::preconditioned`], as for
    /// a preconditioner of the wrong size, all ranks get it.
    pub fn preconditioned(
        stream: &Stream,
        matrix: &DistributedMatrix<T>,
        preconditioner: &mut dyn Preconditioner<T>,
        settings: Settings,
    ) -> Result<Self> {
        let partition = matrix.partition().clone();
        let ranks = partition.communicator();
        ranks.check_same(
            "the solver's settings",
            &format!("{settings:?} for {} rows", partition.rows()),
        )?;
        let script = &Script::new(partition.rows());
        let plan = ranks.agree(match ranks.size() {
            1 => Solver::preconditioned(stream, matrix.local_block(), preconditioner, settings)
                .map(Plan::Alone),
            _ => TeamSolver::new(
                stream,
                script,
                &Scripted { matrix, script },
                preconditioner,
                settings,
            )
            .map(Plan::Together),
        })?;
        Ok(Self { subject: ranks.new_subject(), partition, plan })
    }

    /// Solves `A x = b`. The host drives the iterations, one ahead of the device, so this returns
    /// only near the solve's end.
    ///
    /// # Errors
    /// On every rank: `InvalidInput` if the `b` or `x` of any is split in another way than the
    /// matrix, `Unsupported` if its queue is recording a graph, and `Cancelled` if its work is
    /// [cancelled](Stream::cancellable). The solver stays usable. See also [the common
    /// errors](crate#errors).
    ///
    /// A failure to converge is no error: the report has its reason.
    pub fn solve<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        b: &DistributedVector<T>,
        x: &mut DistributedVector<T>,
    ) -> Result<Completion<'h, Report>> {
        let mut fits = self
            .partition
            .check_same("b", b.partition())
            .and(self.partition.check_same("x", x.partition()));
        if queue.is_recording() {
            let message =
                "a distributed solve calls MPI, so it cannot be recorded: give it a stream";
            fits = Err(Error::new(ErrorKind::Unsupported, message));
        }
        match &mut self.plan {
            Plan::Alone(solver) => {
                fits.and_then(|()| solver.solve(queue, b.local(), x.local_mut()))
            }
            Plan::Together(solver) => solver.solve(
                queue,
                &Ranks(self.partition.communicator(), self.subject),
                fits.err(),
                b.local(),
                x.local_mut(),
            ),
        }
    }

    /// Its settings.
    pub fn settings(&self) -> Settings {
        match &self.plan {
            Plan::Alone(solver) => solver.settings(),
            Plan::Together(solver) => solver.settings(),
        }
    }

    /// As [`Solver::set_tolerances`]. It waits for the other ranks.
    ///
    /// # Errors
    /// `InvalidInput` on every rank if their settings differ, or if [`Solver::set_tolerances`]
    /// would refuse them. See also [the common errors](crate#errors).
    pub fn set_tolerances(&mut self, stream: &Stream, settings: Settings) -> Result<()> {
        let ranks = self.partition.communicator();
        ranks.check_same("the solver's settings", &format!("{settings:?}"))?;
        ranks.agree(match &mut self.plan {
            Plan::Alone(solver) => solver.set_tolerances(stream, settings),
            Plan::Together(solver) => solver.set_tolerances(stream, settings),
        })
    }
}

impl<T: Real> fmt::Debug for DistributedSolver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "solver for {:?}, with {:?}", self.partition, self.settings())
    }
}
