//! Chebyshev polynomials in `D^-1 A`, as a preconditioner and as the smoother of multigrid.

use warplend::prelude::*;
use warplend::{Recorder, Result};

use super::check_vectors;
use super::relaxation::{Inputs, Square, Weights, scale};
use super::spectrum::estimate_radius;
use crate::sparse::{DeviceMatrix, Preconditioner};
use crate::{Real, Vector, invalid};

/// The estimate of the largest eigenvalue is from below, so the polynomial reaches this far past
/// it.
const MARGIN: f64 = 1.1;
const MAX_DEGREE: usize = 100;

/// Damps the error along the eigenvalues from some share of the largest upwards.
#[derive(Debug)]
pub struct Smoother {
    pub degree: usize,
    lowest_share: f64,
    /// The largest eigenvalue of `D^-1 A`.
    pub radius: DeviceScalar<f64>,
}

impl Smoother {
    /// It is of no use before a [`refresh`](Self::refresh).
    pub fn new(stream: &Stream, degree: usize, lowest_share: f64) -> Result<Self> {
        if !(1..=MAX_DEGREE).contains(&degree) {
            return Err(invalid(format!(
                "a Chebyshev polynomial can have a degree from 1 to {MAX_DEGREE}, not {degree}"
            )));
        }
        Ok(Self { degree, lowest_share, radius: stream.scratch_scalar()? })
    }

    pub fn refresh<T: Real>(&mut self, stream: &Stream, a: Square<'_, T>) -> Result<()> {
        estimate_radius(stream, a, &mut self.radius)
    }

    /// Takes `degree` steps towards the solution of `A x = b`, from `x[0]` or else from zero.
    ///
    /// Each step with a product goes from one of the two vectors into the other, and swaps them. So
    /// the result is in `x[0]` again.
    pub fn smooth<T: Real>(
        &self,
        q: &Recorder,
        a: Square<'_, T>,
        b: &DeviceBuffer<T>,
        x: &mut [&mut DeviceBuffer<T>; 2],
        is_from_zero: bool,
    ) -> Result<()> {
        let centre = (MARGIN + self.lowest_share) / 2.0;
        let half_width = (MARGIN - self.lowest_share) / 2.0;
        let scales = a.inverse_diagonal;
        let inputs = Inputs { radius: Some(&self.radius), scales: Some(scales), b: Some(b) };
        let step = |weights, x: &mut [&mut DeviceBuffer<T>; 2]| {
            x.swap(0, 1);
            let [to, from] = x;
            a.matrix.blend(q, weights, inputs, from, to)
        };
        if is_from_zero {
            scale::<T>(
                q,
                b.len(),
                centre.recip(),
                &self.radius,
                scales,
                b,
                write_only(&mut *x[0]),
            )?;
        } else {
            step(Weights { of_x: 1.0, of_y: 0.0, of_residual: centre.recip() }, x)?;
        }
        let mut ratio = half_width / centre;
        for k in 1..self.degree {
            let next = (2.0 * centre / half_width - ratio).recip();
            let momentum = ratio * next;
            let of_y = if is_from_zero && k == 1 { 0.0 } else { -momentum };
            step(Weights { of_x: 1.0 + momentum, of_y, of_residual: 2.0 * next / half_width }, x)?;
            ratio = next;
        }
        Ok(())
    }
}

/// A polynomial in a matrix, scaled by its diagonal, that comes near its inverse.
///
/// It trades the method's iterations, which need reductions, for plain products. It suits symmetric
/// positive definite matrices, and is then so itself.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::{Chebyshev, CsrMatrix, Method, Settings, Solver, Stencil};
///
/// let stream = Device::auto()?.stream()?;
/// let a = CsrMatrix::<f64>::laplacian_2d([8, 8], Stencil::Star)?.upload(&stream)?;
/// let mut chebyshev = Chebyshev::new(&stream, &a, 4)?;
/// let settings = Settings::new(Method::Cg);
/// let mut solver = Solver::preconditioned(&stream, &a, &mut chebyshev, settings)?;
///
/// let b = Vector::from_slice(&stream, &[1.0; 64])?;
/// let mut x = Vector::zeros(&stream, 64)?;
/// let report = solver.solve(&stream, &b, &mut x)?.wait()?;
/// assert!(report.reason.is_converged());
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It keeps one vector, and shares the matrix. Applying it takes `degree` launches, of which all
/// but the first are products. The set-up and each [`refresh`](Self::refresh) make a temporary copy
/// of the matrix, and wait for the stream once.
#[derive(Debug)]
pub struct Chebyshev<T: Real> {
    matrix: DeviceMatrix<T>,
    smoother: Smoother,
    spare: DeviceBuffer<T>,
}

impl<T: Real> Chebyshev<T> {
    /// Estimates the matrix's largest eigenvalue, at the cost of some 20 products. It waits for the
    /// stream.
    ///
    /// # Errors
    /// `InvalidInput` if the matrix is not square, `degree` is not from 1 to 100, or a diagonal
    /// entry is missing, zero or not finite. The message names its row. See also [the common
    /// errors](crate#errors).
    pub fn new(stream: &Stream, matrix: &DeviceMatrix<T>, degree: usize) -> Result<Self> {
        matrix.check_square("Chebyshev")?;
        // A polynomial damps well as far down as the square of its degree allows.
        let lowest_share = (2.0 * (degree as f64).powi(2)).recip();
        let mut chebyshev = Self {
            matrix: matrix.clone(),
            smoother: Smoother::new(stream, degree, lowest_share)?,
            spare: stream.scratch(matrix.rows())?,
        };
        chebyshev.refresh(stream)?;
        Ok(chebyshev)
    }

    /// Estimates the eigenvalue again, after the matrix has got new values.
    ///
    /// # Errors
    /// `InvalidInput` if a diagonal entry is missing, zero or not finite. The message names its
    /// row, and the old estimate is kept. See also [the common errors](crate#errors).
    pub fn refresh(&mut self, stream: &Stream) -> Result<()> {
        self.matrix.compressed(stream)?.check_diagonal(stream, "Chebyshev")?;
        self.smoother.refresh(stream, (&self.matrix).into())
    }
}

impl<T: Real> Preconditioner<T> for Chebyshev<T> {
    fn apply(&mut self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        check_vectors(self.spare.len(), x, y)?;
        let mut vectors = [&mut **y, &mut self.spare];
        if self.smoother.degree.is_multiple_of(2) {
            // An odd number of swaps follows.
            vectors.swap(0, 1);
        }
        self.smoother.smooth(recorder, (&self.matrix).into(), x, &mut vectors, true)
    }
}
