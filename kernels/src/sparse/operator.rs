//! What a solver is made of: an operator and a preconditioner.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Recorder, Result};

use super::DeviceMatrix;
use crate::{Real, Vector};

/// A linear map of your own: it records work that sets all of its last vector from the one before.
///
/// It is called while a solver is made, and the work is replayed in every iteration.
pub type Operator<'a, T> = &'a dyn Fn(&Recorder, &Vector<T>, &mut Vector<T>) -> Result<()>;

/// The `A` of `A x = b`: a [`DeviceMatrix`], or a square linear map of your own.
///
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
pub trait LinearOperator<T: Real> {
    /// The length of its vectors.
    fn size(&self) -> usize;

    /// Records work that sets all of `y` to `A x`.
    ///
    /// It is called a few times while a solver is made, and the work is replayed in every iteration.
    /// So all the work must go to `recorder`. Any other use of the vectors is an error.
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

/// An approximate inverse of an operator. Any method takes any preconditioner with any operator.
///
/// This crate has [`Identity`], [`Jacobi`], [`Chebyshev`], [`Ilu`] and [`Multigrid`]. A [`Solver`] is
/// one too, and so is a closure with the arguments of [`apply`](Self::apply).
///
/// [`Identity`]: super::Identity
/// [`Jacobi`]: super::Jacobi
/// [`Chebyshev`]: super::Chebyshev
/// [`Ilu`]: super::Ilu
/// [`Multigrid`]: super::Multigrid
/// [`Solver`]: super::Solver
pub trait Preconditioner<T: Real> {
    /// Records work that sets all of `y` to an approximate solution of `A y = x`.
    ///
    /// The rules are those of [`LinearOperator::apply`]. The solver keeps the buffers that the work
    /// uses, so it sees what they hold at each solve, and this value need not outlive it.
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
