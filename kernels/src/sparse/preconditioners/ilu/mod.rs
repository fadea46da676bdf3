//! Incomplete factorisation with no fill.

mod factor;
mod schedule;
mod substitute;
mod wavefront;

use warplend::prelude::*;
use warplend::{Recorder, Result};

use self::factor::{Form, factorise};
use self::schedule::Schedule;
use self::substitute::{UNKNOWN, substitute};
use super::check_vectors;
use crate::sparse::sweep::NONE;
use crate::sparse::{DeviceMatrix, Preconditioner};
use crate::{Real, Vector, invalid};

/// ILU(0): triangular factors on the matrix's own pattern, with the rows in their given order.
///
/// Choose it for general matrices on which Jacobi is too weak, and its
/// [`symmetric`](Self::symmetric) form for CG and MINRES. Rows that need nothing of each other are
/// solved at once, so it suits 3-D grids. A narrow band has no such rows.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::{CsrMatrix, Ilu, Method, Settings, Solver, Stencil};
///
/// let stream = Device::auto()?.stream()?;
/// let a = CsrMatrix::<f64>::laplacian_3d([4, 4, 4], Stencil::Star)?.upload(&stream)?;
/// let mut ilu = Ilu::new(&stream, &a)?;
/// let settings = Settings::new(Method::Gmres);
/// let mut solver = Solver::preconditioned(&stream, &a, &mut ilu, settings)?;
///
/// let b = Vector::from_slice(&stream, &[1.0; 64])?;
/// let mut x = Vector::zeros(&stream, 64)?;
/// let report = solver.solve(&stream, &b, &mut x)?.wait()?;
/// assert!(report.reason.is_converged());
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// It keeps a copy of the matrix in compressed rows, and 28 more bytes for each row. Applying it
/// takes two fills and one launch, which does both triangular solves. On a GPU, its time grows with
/// the longest chain of rows that need each other.
///
/// The set-up waits for the stream several times, and a [`refresh`](Self::refresh) once. Both need
/// a temporary copy of the values.
#[derive(Debug)]
pub struct Ilu<T: Real> {
    matrix: DeviceMatrix<T>,
    form: Form,
    schedule: Schedule,
    factors: DeviceBuffer<T>,
    known: DeviceBuffer<u64>,
}

impl<T: Real> Ilu<T> {
    /// Factorises a square matrix. It waits for the stream.
    ///
    /// # Errors
    /// `InvalidInput` if the matrix is not square, a row has no diagonal entry, or a pivot is zero
    /// to within rounding or is not finite. The message names the row. For a bad pivot, try
    /// [`shifted`](Self::shifted). See also [the common errors](crate#errors).
    pub fn new(stream: &Stream, matrix: &DeviceMatrix<T>) -> Result<Self> {
        Self::shifted(stream, matrix, 0.0)
    }

    /// As [`new`](Self::new), for the matrix with its diagonal times `1 + shift`. A shift such as
    /// 0.1 keeps the pivots away from zero.
    ///
    /// # Errors
    /// Those of [`new`](Self::new), and `InvalidInput` if `shift` is negative or not finite.
    pub fn shifted(stream: &Stream, matrix: &DeviceMatrix<T>, shift: f64) -> Result<Self> {
        Self::with_form(stream, matrix, Form { is_symmetric: false, shift })
    }

    /// The symmetric form, IC(0), for CG and MINRES. It takes its values from the lower triangle,
    /// and is definite if the matrix is. `shift` is as for [`shifted`](Self::shifted), and is best
    /// tried at 0.
    ///
    /// # Errors
    /// Those of [`shifted`](Self::shifted), and `InvalidInput` if the pattern is not symmetric, or
    /// a pivot has another sign than its diagonal entry.
    pub fn symmetric(stream: &Stream, matrix: &DeviceMatrix<T>, shift: f64) -> Result<Self> {
        Self::with_form(stream, matrix, Form { is_symmetric: true, shift })
    }

    fn with_form(stream: &Stream, matrix: &DeviceMatrix<T>, form: Form) -> Result<Self> {
        matrix.check_square("ILU")?;
        if !(0.0..f64::INFINITY).contains(&form.shift) {
            return Err(invalid(format!(
                "the shift must be finite and at least 0, not {}",
                form.shift
            )));
        }
        let mut ilu = Self {
            matrix: matrix.clone(),
            form,
            schedule: Schedule::new(stream, matrix.pattern(stream)?, form.is_symmetric)?,
            factors: stream.scratch(matrix.entries())?,
            known: stream.scratch(2 * matrix.rows())?,
        };
        ilu.refresh(stream)?;
        Ok(ilu)
    }

    /// Factorises again, after the matrix has got new values. It waits for the stream.
    ///
    /// # Errors
    /// `InvalidInput` if a pivot is zero to within rounding or is not finite, or in the symmetric
    /// form has the wrong sign. The message names its row, and the old factors are kept. See also
    /// [the common errors](crate#errors).
    pub fn refresh(&mut self, stream: &Stream) -> Result<()> {
        let Self { matrix, form, schedule, .. } = self;
        let mut factors = matrix.values(stream)?;
        let mut bad_row = stream.scalar(NONE)?;
        factorise::<T>(
            stream,
            schedule.shape(stream.device()),
            schedule.triangles(),
            *form,
            &schedule.order,
            &mut stream.scalar(0)?,
            &mut stream.zeros(matrix.rows())?,
            &mut factors,
            &mut bad_row,
        )?;
        let (faults, cure) = match form.is_symmetric {
            true => ("zero, of the wrong sign or not finite", "give a larger shift"),
            false => ("zero or not finite", "use `Ilu::shifted`, reorder the rows"),
        };
        match stream.get(&bad_row)? {
            NONE => stream.copy(&factors, &mut self.factors).map(drop),
            row => Err(invalid(format!(
                "the pivot of row {row} (counting from 0) is {faults}: {cure}, or choose another \
                 preconditioner"
            ))),
        }
    }
}

impl<T: Real> Preconditioner<T> for Ilu<T> {
    fn apply(&mut self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        let Self { matrix, schedule, factors, known, .. } = self;
        check_vectors(matrix.rows(), x, y)?;
        recorder.fill(known, UNKNOWN)?;
        substitute::<T>(
            recorder,
            schedule.shape(recorder.device()),
            schedule.triangles(),
            &*factors,
            &schedule.order,
            x,
            &mut recorder.scalar(0)?,
            known,
            write_only(y),
        )
        .map(drop)
    }
}
