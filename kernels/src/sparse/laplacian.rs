//! The finite-difference Laplacians that solvers are tried on.

use warplend::Result;

use super::csr::check_size;
use super::{CsrMatrix, invalid};
use crate::Real;

/// Which grid points are neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stencil {
    /// Those one step away along an axis: 5 points in 2-D, 7 in 3-D.
    Star,
    /// The diagonal ones too: 9 points in 2-D, 27 in 3-D.
    Box,
}

impl<T: Real> CsrMatrix<T> {
    /// The Laplacian on a grid of `[x, y]` points, with x varying fastest.
    ///
    /// Each neighbour has -1, and the diagonal has an inner point's number of neighbours, so the
    /// matrix is symmetric and positive definite.
    ///
    /// # Errors
    /// `InvalidInput` if the matrix is past [the limits](Self#limits), or too large for the host's
    /// memory.
    pub fn laplacian_2d([x, y]: [usize; 2], stencil: Stencil) -> Result<Self> {
        Self::laplacian([x, y, 1], &steps(stencil, 0))
    }

    /// Like [`laplacian_2d`](Self::laplacian_2d), on a grid of `[x, y, z]` points.
    ///
    /// # Errors
    /// `InvalidInput` if the matrix is past [the limits](Self#limits), or too large for the host's
    /// memory.
    pub fn laplacian_3d(grid: [usize; 3], stencil: Stencil) -> Result<Self> {
        Self::laplacian(grid, &steps(stencil, 1))
    }

    fn laplacian(grid: [usize; 3], steps: &[[isize; 3]]) -> Result<Self> {
        let points_with = |step: &[isize; 3]| {
            let along = |axis: usize| grid[axis].saturating_sub(step[axis].unsigned_abs());
            (0..3).map(along).fold(1, usize::saturating_mul)
        };
        let rows = points_with(&[0; 3]);
        let entries = steps.iter().map(points_with).fold(0, usize::saturating_add);
        check_size(rows, rows, entries)?;

        let (mut offsets, mut indices, mut values) = (Vec::new(), Vec::new(), Vec::new());
        values
            .try_reserve_exact(entries)
            .and_then(|()| indices.try_reserve_exact(entries))
            .and_then(|()| offsets.try_reserve_exact(rows + 1))
            .map_err(|_| invalid(format!("the host has no memory for {entries} entries")))?;

        let [width, height, depth] = grid;
        let centre = T::from_f64((steps.len() - 1) as f64);
        offsets.push(0);
        for row in 0..rows {
            let (x, y, z) = (row % width, row / width % height, row / width / height);
            for &[dx, dy, dz] in steps {
                let x = x.wrapping_add_signed(dx);
                let y = y.wrapping_add_signed(dy);
                let z = z.wrapping_add_signed(dz);
                if x < width && y < height && z < depth {
                    let column = (z * height + y) * width + x;
                    indices.push(column as u32);
                    values.push(if column == row { centre } else { -T::ONE });
                }
            }
            offsets.push(indices.len() as u32);
        }
        Ok(Self { columns: rows, offsets, indices, values })
    }
}

/// The stencil's points, in the order of their columns.
fn steps(stencil: Stencil, reach_in_z: isize) -> Vec<[isize; 3]> {
    (-reach_in_z..=reach_in_z)
        .flat_map(|z| (-1..=1).flat_map(move |y| (-1..=1).map(move |x| [x, y, z])))
        .filter(|step| stencil == Stencil::Box || step.iter().filter(|&&d| d != 0).count() <= 1)
        .collect()
}
