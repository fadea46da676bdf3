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

/// Divides by a matrix's diagonal, with 1 in place of each zero. It follows the matrix's new values.
#[derive(Clone, Debug)]
pub struct Jacobi<T: Real> {
    inverse_diagonal: Arc<DeviceBuffer<T>>,
}

impl<T: Real> Jacobi<T> {
    /// It costs nothing, since a matrix keeps its diagonal's inverse.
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
