//! What a solver is made of: an operator and a preconditioner.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Recorder, Result};

use super::DeviceMatrix;
use crate::{Real, Vector};

/// A linear map as a closure, for [`Solver::matrix_free`](super::Solver::matrix_free).
///
/// It is called as `operator(recorder, x, y)`, and records work that sets all of `y` from `x`. The
/// rules are those of [`LinearOperator::apply`].
pub type Operator<'a, T> = &'a dyn Fn(&Recorder, &Vector<T>, &mut Vector<T>) -> Result<()>;

/// The `A` of `A x = b`: a [`DeviceMatrix`], or a square linear map of your own.
///
/// Implement it where a kernel can compute the product without a stored matrix, as for a stencil.
/// For a closure there is [`Solver::matrix_free`](super::Solver::matrix_free).
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend::{Recorder, Result};
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::{Identity, LinearOperator, Method, Settings, Solver};
///
/// struct Doubling(usize);
///
/// impl LinearOperator<f64> for Doubling {
///     fn size(&self) -> usize {
///         self.0
///     }
///
///     fn apply(&self, recorder: &Recorder, x: &Vector<f64>, y: &mut Vector<f64>) -> Result<()> {
///         y.waxpy(recorder, 1.0, x, x)
///     }
/// }
///
/// let stream = Device::auto()?.stream()?;
/// let settings = Settings::new(Method::Cg);
/// let mut solver = Solver::preconditioned(&stream, &Doubling(2), &mut Identity, settings)?;
/// let mut x = Vector::zeros(&stream, 2)?;
/// solver.solve(&stream, &Vector::from_slice(&stream, &[2.0, 6.0])?, &mut x)?;
/// assert_eq!(x.to_vec()?, [1.0, 3.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// [`apply`](Self::apply) runs on the host only while a solver is made. The work that it records is
/// replayed once in each iteration, or twice in BiCGStab, and also whenever the solver computes
/// `b - A x`. A method cannot fuse that work with its own kernels, as it can the product of a
/// [`DeviceMatrix`].
pub trait LinearOperator<T: Real> {
    /// The length of its vectors.
    fn size(&self) -> usize;

    /// Records work that sets all of `y` to `A x`.
    ///
    /// It is called a few times while a solver is made, and the work is replayed in every
    /// iteration. So all the work must go to `recorder`. Any other use of the vectors is an error.
    ///
    /// # Errors
    /// Whatever recording the work gives, such as `InvalidInput` for vectors of the wrong length.
    /// The solver's constructor passes the error on.
    fn apply(&self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()>;

    /// The matrix that it multiplies by, if that is all it does. A method can then fuse the product
    /// with its own work.
    fn as_matrix(&self) -> Option<&DeviceMatrix<T>> {
        None
    }
}

impl<T: Real> LinearOperator<T> for DeviceMatrix<T> {
    fn size(&self) -> usize {
        self.rows()
    }

    fn apply(&self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        self.multiply(recorder, x, y)
    }

    fn as_matrix(&self) -> Option<&Self> {
        Some(self)
    }
}

/// An approximate inverse of an operator, which cuts the iterations of a solve.
///
/// [`Solver::preconditioned`] takes any of them with any operator. CG and MINRES need one that is
/// symmetric and positive definite.
///
/// | Preconditioner | Choose it for |
/// |---|---|
/// | [`Identity`] | no preconditioning |
/// | [`Jacobi`] | small or easy systems |
/// | [`Chebyshev`] | symmetric positive definite matrices, to trade reductions for products |
/// | [`Ilu`] | general matrices, and 3-D grids |
/// | [`Multigrid`] | large problems of diffusion or elasticity |
/// | another [`Solver`] | an inner solve, under [flexible GMRES](super::Method::FlexibleGmres) |
/// | a closure with the arguments of [`apply`](Self::apply) | work of your own |
///
/// # Examples
/// This closure is the exact inverse of a diagonal matrix, so one iteration is enough.
///
/// ```
/// use warplend::prelude::*;
/// use warplend::Recorder;
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::{CsrMatrix, Method, Settings, Solver};
///
/// let stream = Device::auto()?.stream()?;
/// let a = CsrMatrix::from_triplets(2, 2, &[(0, 0, 2.0), (1, 1, 8.0)])?.upload(&stream)?;
/// let diagonal = Vector::from_slice(&stream, &[2.0, 8.0])?;
/// let mut divide = |recorder: &Recorder, x: &Vector<f64>, y: &mut Vector<f64>| {
///     y.pointwise_div(recorder, x, &diagonal)
/// };
/// let mut solver = Solver::preconditioned(&stream, &a, &mut divide, Settings::new(Method::Cg))?;
///
/// let b = Vector::from_slice(&stream, &[2.0, 4.0])?;
/// let mut x = Vector::zeros(&stream, 2)?;
/// assert_eq!(solver.solve(&stream, &b, &mut x)?.wait()?.iterations, 1);
/// assert_eq!(x.to_vec()?, [1.0, 0.5]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// The work that it records is replayed once in each iteration, or twice in BiCGStab. With any but
/// `Identity` and `Jacobi`, most methods keep one more vector, and CG cannot run as a single
/// kernel.
///
/// [`Identity`]: super::Identity
/// [`Jacobi`]: super::Jacobi
/// [`Chebyshev`]: super::Chebyshev
/// [`Ilu`]: super::Ilu
/// [`Multigrid`]: super::Multigrid
/// [`Solver`]: super::Solver
/// [`Solver::preconditioned`]: super::Solver::preconditioned
pub trait Preconditioner<T: Real> {
    /// Records work that sets all of `y` to an approximate solution of `A y = x`.
    ///
    /// The rules are those of [`LinearOperator::apply`]. The solver keeps the buffers that the work
    /// uses, so it sees what they hold at each solve, and this value need not outlive it.
    ///
    /// # Errors
    /// Whatever recording the work gives. This crate's preconditioners give `InvalidInput` if the
    /// vectors do not fit their matrix. The solver's constructor passes the error on.
    fn apply(&mut self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()>;

    /// Lets a method do the work inside its own kernels.
    #[doc(hidden)]
    fn as_scaling(&self) -> Option<Scaling<T>> {
        None
    }
}

/// A preconditioner that multiplies each element by a factor. `None` stands for all ones.
pub struct Scaling<T>(pub(super) Option<Arc<DeviceBuffer<T>>>);

impl<T: Real, F> Preconditioner<T> for F
where
    F: FnMut(&Recorder, &Vector<T>, &mut Vector<T>) -> Result<()>,
{
    fn apply(&mut self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        self(recorder, x, y)
    }
}
