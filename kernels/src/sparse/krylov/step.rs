//! What a method records its work with: the passes that all share, and sums across ranks.

use warplend::prelude::*;
use warplend::{GridReduction, Recorder, Result, View, ViewMut};

use super::control::Controls;
use super::sums::{Sums, multiply_and_sum, scale_and_sum};
use super::system::System;
use crate::sparse::sweep::{at, groups, shape};
use crate::{Real, Vector};

pub struct Step<'a, 's, T: Real> {
    pub q: &'a Recorder,
    pub system: &'a mut System<'s, T>,
    pub controls: Controls<'a>,
}

#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn add_elements<T: Real>(t: Thread, sum: GridReduction<f64>, y: &[T]) {
    let own = groups(t, y.len()).flatten().map(|i| at(y, i, T::ZERO).to_f64());
    sum.reduce(own.sum(), |a, b| a + b);
}

#[kernel(instances(T = [f32, f64]))]
fn take_out_mean<T: Real>(t: Thread, sum: &f64, len: usize, y: Disjoint<T>) {
    let mean = T::from_f64(sum / len as f64);
    y.each(t).for_each(|(_, y)| *y -= mean);
}

impl<T: Real> Step<'_, '_, T> {
    /// The launch of a pass over the vectors.
    pub fn shape(&self) -> Launch {
        shape(self.q.device(), self.system.len, 3)
    }

    /// Turns this rank's sums, which are made of `f64`, into those of all ranks.
    pub fn combine(&self, sums: &mut impl DeviceSliceMut) -> Result<()> {
        self.combine_rows(sums.as_view_mut().cast()?, 1)
    }

    /// As [`combine`](Self::combine), for sums that are each in `pieces`, whose number may differ
    /// between the ranks.
    pub fn combine_rows(&self, sums: ViewMut<'_, f64>, pieces: usize) -> Result<()> {
        self.system.script.map_or(Ok(()), |it| it.sum(self.q, self.controls.running, sums, pieces))
    }

    /// Only for a system that [has a preconditioner](System::has_preconditioner).
    pub fn precondition(&mut self, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        self.system.precondition(self.q, x, y)?;
        if self.system.settings.constant_null_space {
            let mut sum = self.q.scratch_scalar()?;
            add_elements::<T>(self.q, self.shape(), write_only(&mut sum), &*y)?;
            self.combine(&mut sum)?;
            take_out_mean::<T>(self.q, y.len(), &sum, self.system.whole_len(), y)?;
        }
        Ok(())
    }

    /// Multiplies `y` by `scales`, and sets `sums` to this rank's `u . y` and norm of `y`.
    pub fn scale_and_sum(
        &self,
        scales: View<'_, T>,
        u: View<'_, T>,
        y: &mut Vector<T>,
        sums: &mut impl DeviceSliceMut<Element = Sums>,
    ) -> Result<()> {
        let running = &*self.controls.running;
        let sums = &mut sums.as_view_mut();
        scale_and_sum::<T>(self.q, self.shape(), running, sums, scales, u, y).map(drop)
    }

    /// Sets `y = A x`, and then does as [`scale_and_sum`](Self::scale_and_sum) does.
    pub fn multiply_and_sum(
        &self,
        x: &Vector<T>,
        scales: View<'_, T>,
        u: View<'_, T>,
        y: &mut Vector<T>,
        sums: &mut impl DeviceSliceMut<Element = Sums>,
    ) -> Result<()> {
        let Some(a) = self.system.sliced() else {
            self.system.multiply(self.q, x, y)?;
            return self.scale_and_sum(scales, u, y, sums);
        };
        let running = &*self.controls.running;
        let sums = &mut sums.as_view_mut();
        multiply_and_sum::<T>(self.q, self.shape(), running, sums, a.arguments(), x, scales, u, y)
            .map(drop)
    }
}
