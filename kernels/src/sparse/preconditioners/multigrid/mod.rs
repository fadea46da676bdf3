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

/// Algebraic multigrid, for diffusion, elasticity and the like. With it, the iterations of a solve hardly
/// grow with the size of the problem.
///
/// It applies one V-cycle, which never waits for the host, and is symmetric and positive definite if the
/// matrix is. The set-up runs on the device too, and gives the same bits on every run.
#[derive(Debug)]
pub struct Multigrid<T: Real> {
    matrix: DeviceMatrix<T>,
    finest: Level<T>,
}

impl<T: Real> Multigrid<T> {
    /// Builds the levels, with the default settings. It waits for the stream, to learn their sizes.
    ///
    /// # Errors
    /// If the matrix is not square, or a diagonal entry is zero. The error names its row.
    pub fn new(stream: &Stream, matrix: &DeviceMatrix<T>) -> Result<Self> {
        Self::with_settings(stream, matrix, MultigridSettings::default())
    }

    /// As [`new`](Self::new), with a block size, a near null space or other settings.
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
    /// It keeps the aggregates and the patterns, which are most of the set-up's cost. If other entries
    /// have become the strong ones, a new `Multigrid` takes fewer iterations. It waits for the stream
    /// once, to check the diagonal.
    ///
    /// # Errors
    /// If a diagonal entry is zero. The levels then stay as they were.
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
