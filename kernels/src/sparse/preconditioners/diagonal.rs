//! The preconditioners that only scale.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Recorder, Result};

use super::check_vectors;
use super::relaxation::scale;
use crate::sparse::operator::Scaling;
use crate::sparse::{DeviceMatrix, Preconditioner};
use crate::{Real, Vector};

/// No preconditioner.
#[derive(Clone, Copy, Debug, Default)]
pub struct Identity;

impl<T: Real> Preconditioner<T> for Identity {
    fn apply(&mut self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        recorder.copy(x, y).map(drop)
    }

    fn as_scaling(&self) -> Option<Scaling<T>> {
        Some(Scaling(None))
    }
}

/// Divides by a matrix's diagonal, with 1 in place of each zero.
///
/// Choose it for small or easy systems, and for rows of very different scale.
/// [`Solver::new`](crate::sparse::Solver::new) uses it by default. It follows the matrix's new
/// values, with no refresh.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::{CsrMatrix, Jacobi, Method, Settings, Solver, Stencil};
///
/// let stream = Device::auto()?.stream()?;
/// let a = CsrMatrix::<f64>::laplacian_2d([4, 4], Stencil::Star)?.upload(&stream)?;
/// let mut jacobi = Jacobi::new(&a);
/// let settings = Settings::new(Method::Minres);
/// let mut solver = Solver::preconditioned(&stream, &a, &mut jacobi, settings)?;
///
/// let b = Vector::from_slice(&stream, &[1.0; 16])?;
/// let mut x = Vector::zeros(&stream, 16)?;
/// let report = solver.solve(&stream, &b, &mut x)?.wait()?;
/// assert!(report.reason.is_converged());
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It needs no set-up and no memory, since a matrix keeps the inverse of its diagonal. The methods
/// apply it inside their own kernels. It takes a launch of its own only when it preconditions from
/// the right, or with a constant null space.
#[derive(Clone, Debug)]
pub struct Jacobi<T: Real> {
    inverse_diagonal: Arc<DeviceBuffer<T>>,
}

impl<T: Real> Jacobi<T> {
    /// The preconditioner for `matrix`. It queues no work.
    pub fn new(matrix: &DeviceMatrix<T>) -> Self {
        Self { inverse_diagonal: Arc::clone(&matrix.inverse_diagonal) }
    }
}

impl<T: Real> Preconditioner<T> for Jacobi<T> {
    fn apply(&mut self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        check_vectors(self.inverse_diagonal.len(), x, y)?;
        let scales = &*self.inverse_diagonal;
        scale::<T>(recorder, x.len(), 1.0, 1.0, scales, x, write_only(y)).map(drop)
    }

    fn as_scaling(&self) -> Option<Scaling<T>> {
        Some(Scaling(Some(Arc::clone(&self.inverse_diagonal))))
    }
}
