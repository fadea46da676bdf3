//! One level of the hierarchy, which owns all those below it.

use warplend::prelude::*;
use warplend::{Recorder, Result};

use super::aggregation::Aggregation;
use super::null_space::NullSpace;
use super::transfer::Transfer;
use super::{MultigridSettings, coarsest};
use crate::Real;
use crate::sparse::compressed::{Compressed, invert_diagonal};
use crate::sparse::preconditioners::chebyshev::Smoother;
use crate::sparse::preconditioners::relaxation::{Inputs, Operand, Square, Weights};

/// As PETSc's: the smoother takes the eigenvalues from this share of the largest upwards.
const LOWEST_SHARE: f64 = 0.1;

#[derive(Debug)]
pub enum Level<T: Real> {
    Inverted(Compressed<T>),
    Smoothed {
        smoother: Smoother,
        spare: DeviceBuffer<T>,
        /// `None` if the matrix does not coarsen.
        coarse: Option<Box<Coarse<T>>>,
    },
}

#[derive(Debug)]
pub struct Coarse<T: Real> {
    transfer: Transfer<T>,
    pub matrix: Compressed<T>,
    inverse_diagonal: DeviceBuffer<T>,
    pub level: Level<T>,
    b: DeviceBuffer<T>,
    x: DeviceBuffer<T>,
}

impl<T: Real> Level<T> {
    /// The level for `a`, which has the entries of `square`.
    pub fn new(
        stream: &Stream,
        square: Square<'_, T>,
        a: &Compressed<T>,
        mut null_space: NullSpace<T>,
        settings: &MultigridSettings<'_, T>,
    ) -> Result<Self> {
        let rows = a.pattern.rows();
        let mut smoother = Smoother::new(stream, settings.smoothing_steps, LOWEST_SHARE)?;
        if rows <= coarsest::MAX_ROWS {
            let mut level = Self::Inverted(coarsest::full_matrix(stream, rows)?);
            return level.refresh(stream, square, a).map(|()| level);
        }
        smoother.refresh(stream, square)?;
        let spare = stream.scratch(rows)?;
        let inverse_diagonal = square.inverse_diagonal;
        let block_size = null_space.block_size;
        let aggregation =
            Aggregation::new(stream, a, inverse_diagonal, block_size, settings.threshold)?;
        let coarse_rows = aggregation.count * null_space.vectors;
        // A level that is hardly smaller would cost more than it gains.
        if !(1..rows / 5 * 4).contains(&coarse_rows) {
            return Ok(Self::Smoothed { smoother, spare, coarse: None });
        }

        let coarse_space = null_space.coarsen(stream, &aggregation.homes, aggregation.count)?;
        let (mut transfer, pattern) = Transfer::new(stream, &a.pattern, aggregation, null_space)?;
        let mut matrix = Compressed::with_pattern(stream, pattern)?;
        transfer.refresh(stream, a, inverse_diagonal, &smoother.radius, &mut matrix)?;
        let mut inverse_diagonal = stream.scratch(coarse_rows)?;
        let square = with_diagonal(stream, &matrix, &mut inverse_diagonal)?;
        let level = Self::new(stream, square, &matrix, coarse_space, settings)?;
        let [b, x] = [stream.scratch(coarse_rows)?, stream.scratch(coarse_rows)?];
        let coarse = Coarse { transfer, matrix, inverse_diagonal, level, b, x };
        Ok(Self::Smoothed { smoother, spare, coarse: Some(Box::new(coarse)) })
    }

    /// Computes all values again, on the same aggregates and patterns. It never waits for the
    /// stream.
    pub fn refresh(
        &mut self,
        stream: &Stream,
        square: Square<'_, T>,
        a: &Compressed<T>,
    ) -> Result<()> {
        match self {
            Self::Inverted(inverse) => {
                coarsest::invert(stream, a, square.inverse_diagonal, inverse)
            }
            Self::Smoothed { smoother, coarse, .. } => {
                smoother.refresh(stream, square)?;
                let Some(Coarse { transfer, matrix, inverse_diagonal, level, .. }) =
                    coarse.as_deref_mut()
                else {
                    return Ok(());
                };
                transfer.refresh(stream, a, square.inverse_diagonal, &smoother.radius, matrix)?;
                level.refresh(stream, with_diagonal(stream, matrix, inverse_diagonal)?, matrix)
            }
        }
    }

    /// Records a V-cycle from zero, for `A x = b`.
    pub fn cycle(
        &mut self,
        q: &Recorder,
        a: Square<'_, T>,
        b: &DeviceBuffer<T>,
        x: &mut DeviceBuffer<T>,
    ) -> Result<()> {
        let plain = Inputs::default();
        let (smoother, spare, coarse) = match self {
            Self::Inverted(inverse) => {
                return Operand::from(&*inverse).blend(q, Weights::PRODUCT, plain, b, x);
            }
            Self::Smoothed { smoother, spare, coarse } => (smoother, spare, coarse),
        };
        // The two smoothings swap these an odd number of times, so the result ends in `x`.
        let mut vectors = [spare, x];
        smoother.smooth(q, a, b, &mut vectors, true)?;
        if let Some(coarse) = coarse {
            let Coarse { transfer, matrix, inverse_diagonal, level, b: coarse_b, x: coarse_x } =
                &mut **coarse;
            let [guess, residual] = &mut vectors;
            a.matrix.blend(
                q,
                Weights::RESIDUAL,
                Inputs { b: Some(b), ..plain },
                guess,
                residual,
            )?;
            Operand::from(&transfer.restriction).blend(
                q,
                Weights::PRODUCT,
                plain,
                residual,
                coarse_b,
            )?;
            level.cycle(
                q,
                Square { matrix: (&*matrix).into(), inverse_diagonal },
                coarse_b,
                coarse_x,
            )?;
            Operand::from(&transfer.prolongator).blend(
                q,
                Weights::ADD_PRODUCT,
                plain,
                coarse_x,
                guess,
            )?;
        }
        smoother.smooth(q, a, b, &mut vectors, false)
    }

    pub fn coarse(&self) -> Option<&Coarse<T>> {
        if let Self::Smoothed { coarse, .. } = self { coarse.as_deref() } else { None }
    }
}

/// Queues the inverse of the diagonal.
fn with_diagonal<'a, T: Real>(
    stream: &Stream,
    matrix: &'a Compressed<T>,
    inverse_diagonal: &'a mut DeviceBuffer<T>,
) -> Result<Square<'a, T>> {
    let entries = matrix.pattern.arguments();
    let rows = inverse_diagonal.len();
    invert_diagonal::<T>(stream, rows, entries, &matrix.values, write_only(inverse_diagonal))?;
    Ok(Square { matrix: matrix.into(), inverse_diagonal })
}
