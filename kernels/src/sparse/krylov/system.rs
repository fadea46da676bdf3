//! An operator and a preconditioner, as the methods use them.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Recorder, Result};

use super::Settings;
use super::team::Script;
use crate::sparse::matrix::sliced::SlicedMatrix;
use crate::sparse::{LinearOperator, Preconditioner, check_length};
use crate::{Real, Vector};

pub struct System<'a, T: Real> {
    pub len: usize,
    pub settings: Settings,
    /// The factors that the methods' own kernels precondition with. Empty stands for ones.
    pub scales: Arc<DeviceBuffer<T>>,
    /// The script that the solve is recorded into, if this is one rank's part of a system.
    pub script: Option<&'a Script>,
    operator: &'a dyn LinearOperator<T>,
    /// `None` if `scales` do its work.
    preconditioner: Option<&'a mut dyn Preconditioner<T>>,
}

impl<'a, T: Real> System<'a, T> {
    pub fn new(
        stream: &Stream,
        operator: &'a dyn LinearOperator<T>,
        preconditioner: &'a mut dyn Preconditioner<T>,
        settings: Settings,
    ) -> Result<Self> {
        operator.as_matrix().map_or(Ok(()), |matrix| matrix.check_square("a solver"))?;
        settings.check()?;
        let len = operator.size();
        let can_fuse = !settings.constant_null_space && !settings.is_from_right();
        let scaling = preconditioner.as_scaling().filter(|_| can_fuse);
        let preconditioner = scaling.is_none().then_some(preconditioner);
        let scales = match scaling.and_then(|scaling| scaling.0) {
            Some(scales) => {
                check_length("the diagonal", scales.len(), len, "rows").map(|()| scales)?
            }
            None => stream.zeros(0)?.into(),
        };
        Ok(Self { len, settings, scales, script: None, operator, preconditioner })
    }

    /// The rows of all ranks.
    pub fn whole_len(&self) -> usize {
        self.script.map_or(self.len, Script::whole_len)
    }

    /// The operator's matrix, if a kernel of the method's own can multiply by it.
    pub fn sliced(&self) -> Option<&'a SlicedMatrix<T>> {
        self.operator.as_matrix()?.sliced()
    }

    /// Whether a preconditioner needs launches of its own, beyond [`scales`](Self::scales).
    pub fn has_preconditioner(&self) -> bool {
        self.preconditioner.is_some()
    }

    /// The iterations in a round of a graph's loop, `most` at most. A round costs a few
    /// microseconds, while a kernel that finds the solve stopped costs one. Only the methods' own
    /// kernels check for that, so any other work gets a round for each iteration.
    pub fn rounds(&self, most: usize) -> usize {
        if self.is_fused() { most } else { 1 }
    }

    /// Whether the methods' own kernels do all the work.
    pub fn is_fused(&self) -> bool {
        self.sliced().is_some() && !self.has_preconditioner()
    }

    /// A work vector. One that a user's kernel may see starts each solve as zeros.
    pub fn vector(&self, q: &Recorder) -> Result<Vector<T>> {
        self.vector_if(q, true)
    }

    /// A work vector, or an empty one.
    pub fn vector_if(&self, q: &Recorder, is_needed: bool) -> Result<Vector<T>> {
        let len = if is_needed { self.len } else { 0 };
        if self.is_fused() { q.scratch(len).map(Vector::from) } else { Vector::zeros(q, len) }
    }

    pub fn multiply(&self, q: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        q.confine(x, y, |y| self.operator.apply(q, x, y))
    }

    /// Only for a system that [has a preconditioner](Self::has_preconditioner).
    pub fn precondition(&mut self, q: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        let preconditioner = self.preconditioner.as_mut().expect("the method has checked");
        q.confine(x, y, |y| preconditioner.apply(q, x, y))
    }
}
