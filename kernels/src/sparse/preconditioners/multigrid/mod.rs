//! Algebraic multigrid by smoothed aggregation, after Vaněk, Mandel and Brezina.

mod aggregation;
mod coarsest;
mod level;
mod null_space;
mod settings;
mod transfer;

use warplend::prelude::*;
use warplend::{Recorder, Result};

pub use settings::MultigridSettings;

use self::level::Level;
use self::null_space::NullSpace;
use super::check_vectors;
use crate::sparse::compressed::Compressed;
use crate::sparse::{DeviceMatrix, Preconditioner};
use crate::{Real, Vector};

/// Algebraic multigrid by smoothed aggregation, for diffusion, elasticity and the like.
///
/// Choose it for large problems, since with it the iterations of a solve hardly grow with the size.
/// For several unknowns at each node, as in elasticity, give it [`MultigridSettings`].
///
/// It applies one V-cycle, which is symmetric and positive definite if the matrix is. The set-up
/// runs on the device too, and gives the same bits on every run.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::{CsrMatrix, Method, Multigrid, Settings, Solver, Stencil};
///
/// let stream = Device::auto()?.stream()?;
/// let a = CsrMatrix::<f64>::laplacian_2d([20, 20], Stencil::Star)?.upload(&stream)?;
/// let mut multigrid = Multigrid::new(&stream, &a)?;
/// assert!(multigrid.levels().len() > 1);
/// let settings = Settings::new(Method::Cg);
/// let mut solver = Solver::preconditioned(&stream, &a, &mut multigrid, settings)?;
///
/// let b = Vector::from_slice(&stream, &[1.0; 400])?;
/// let mut x = Vector::zeros(&stream, 400)?;
/// let report = solver.solve(&stream, &b, &mut x)?.wait()?;
/// assert!(report.reason.is_converged());
/// assert!(report.iterations < 15);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Each coarse level keeps its matrix, the transfers to and from it, and a few vectors. Together
/// they typically take more memory than the matrix itself, and the set-up borrows several times as
/// much from the device's cache.
///
/// The set-up waits for the stream many times on each level, so prefer [`refresh`](Self::refresh)
/// when only the values have changed. A V-cycle never waits. It takes `2 * smoothing_steps + 3`
/// launches on each level but the last, which takes one if it is inverted.
#[derive(Debug)]
pub struct Multigrid<T: Real> {
    matrix: DeviceMatrix<T>,
    finest: Level<T>,
}

impl<T: Real> Multigrid<T> {
    /// Builds the levels, with the default settings. It waits for the stream, to learn their sizes.
    ///
    /// # Errors
    /// `InvalidInput` if the matrix is not square, if a level would need 2^32 entries or more, or
    /// if a diagonal entry is missing, zero or not finite. The message names its row. See also [the
    /// common errors](crate#errors).
    pub fn new(stream: &Stream, matrix: &DeviceMatrix<T>) -> Result<Self> {
        Self::with_settings(stream, matrix, MultigridSettings::default())
    }

    /// As [`new`](Self::new), with a block size, a near null space or other settings.
    ///
    /// # Errors
    /// Those of [`new`](Self::new), and `InvalidInput` unless:
    ///
    /// - the block size is from 1 to 32, and divides the number of rows;
    /// - the near null space has at most 32 vectors, each with an element for each row;
    /// - the threshold is from 0 to 1, and the smoothing steps are from 1 to 100.
    pub fn with_settings(
        stream: &Stream,
        matrix: &DeviceMatrix<T>,
        settings: MultigridSettings<'_, T>,
    ) -> Result<Self> {
        matrix.check_square("multigrid")?;
        settings.check(matrix.rows())?;
        let a = checked_entries(stream, matrix)?;
        let null_space = NullSpace::new(stream, matrix.rows(), &settings)?;
        let finest = Level::new(stream, matrix.into(), &a, null_space, &settings)?;
        Ok(Self { matrix: matrix.clone(), finest })
    }

    /// Computes the levels' values again, after the matrix has got new ones.
    ///
    /// It keeps the aggregates and the patterns, which are most of the set-up's cost. If other
    /// entries have become the strong ones, a new `Multigrid` takes fewer iterations. It waits for
    /// the stream once, to check the diagonal.
    ///
    /// # Errors
    /// `InvalidInput` if a diagonal entry is missing, zero or not finite. The levels then stay as
    /// they were. See also [the common errors](crate#errors).
    pub fn refresh(&mut self, stream: &Stream) -> Result<()> {
        let a = checked_entries(stream, &self.matrix)?;
        self.finest.refresh(stream, (&self.matrix).into(), &a)
    }

    /// The rows and the entries of each level's matrix, from the finest.
    ///
    /// The last is inverted if it has at most 96 rows. Otherwise it did not coarsen, as when it is
    /// diagonal, and is only smoothed.
    pub fn levels(&self) -> Vec<[usize; 2]> {
        let coarse = std::iter::successors(self.finest.coarse(), |coarse| coarse.level.coarse());
        let sizes = coarse.map(|it| [it.matrix.pattern.rows(), it.matrix.pattern.entries()]);
        std::iter::once([self.matrix.rows(), self.matrix.entries()]).chain(sizes).collect()
    }
}

fn checked_entries<T: Real>(stream: &Stream, matrix: &DeviceMatrix<T>) -> Result<Compressed<T>> {
    let a = matrix.compressed(stream)?;
    a.check_diagonal(stream, "multigrid").map(|()| a)
}

impl<T: Real> Preconditioner<T> for Multigrid<T> {
    fn apply(&mut self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        check_vectors(self.matrix.rows(), x, y)?;
        self.finest.cycle(recorder, (&self.matrix).into(), x, y)
    }
}
