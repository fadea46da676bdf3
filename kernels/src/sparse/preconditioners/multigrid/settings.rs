//! What multigrid is told about its matrix.

use warplend::Result;

use crate::{Real, Vector, invalid};

/// Each vector of a near null space is an unknown of every coarse node.
const MAX_VECTORS: usize = 32;

/// Options for [`Multigrid::with_settings`](super::Multigrid::with_settings). The defaults suit
/// diffusion with one unknown at each node.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct MultigridSettings<'a, T: Real> {
    pub(super) block_size: usize,
    pub(super) near_null_space: &'a [Vector<T>],
    pub(super) threshold: f64,
    pub(super) smoothing_steps: usize,
}

impl<T: Real> Default for MultigridSettings<'_, T> {
    fn default() -> Self {
        Self { block_size: 1, near_null_space: &[], threshold: 0.1, smoothing_steps: 2 }
    }
}

impl<'a, T: Real> MultigridSettings<'a, T> {
    /// The unknowns of each node, which are consecutive rows and stay in one aggregate. By default
    /// it is 1.
    pub fn block_size(self, block_size: usize) -> Self {
        Self { block_size, ..self }
    }

    /// Vectors that the matrix takes to nearly zero, such as the rigid motions of an elastic body.
    ///
    /// Without them, there is a constant vector for each unknown of a node.
    pub fn near_null_space(self, near_null_space: &'a [Vector<T>]) -> Self {
        Self { near_null_space, ..self }
    }

    /// Aggregates do not grow along an entry that is less than this share of the largest in its
    /// row, and of that in its column's row. By default it is 0.1. Raise it for mildly stretched
    /// grids.
    pub fn threshold(self, threshold: f64) -> Self {
        Self { threshold, ..self }
    }

    /// The degree of the Chebyshev smoother before and after each coarse correction, by default 2.
    pub fn smoothing_steps(self, smoothing_steps: usize) -> Self {
        Self { smoothing_steps, ..self }
    }

    pub(super) fn check(&self, rows: usize) -> Result<()> {
        let Self { block_size, near_null_space, threshold, .. } = *self;
        if !(1..=MAX_VECTORS).contains(&block_size) || !rows.is_multiple_of(block_size) {
            return Err(invalid(format!(
                "the block size is {block_size}, but it must be from 1 to {MAX_VECTORS} and divide \
                 the {rows} rows"
            )));
        }
        if near_null_space.len() > MAX_VECTORS {
            return Err(invalid(format!(
                "the near null space has {} vectors, and the limit is {MAX_VECTORS}",
                near_null_space.len()
            )));
        }
        for (number, vector) in near_null_space.iter().enumerate() {
            let name = format!("vector {number} of the near null space");
            crate::sparse::check_length(&name, vector.len(), rows, "rows")?;
        }
        if !(0.0..=1.0).contains(&threshold) {
            return Err(invalid(format!("the threshold must be from 0 to 1, not {threshold}")));
        }
        Ok(())
    }
}
