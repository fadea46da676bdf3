//! The loops that every method runs in: over cycles, and over a cycle's iterations.

use warplend::prelude::*;
use warplend::{Recorder, Result, View};

use super::Method;
use super::bicgstab::BiCgStab;
use super::cg::Cg;
use super::control::{Controls, Scalars, Stage, resume};
use super::gmres::Gmres;
use super::minres::Minres;
use super::sums::{Sums, multiply_and_sum, scale_and_sum};
use super::system::System;
use crate::sparse::sweep::shape;
use crate::{Real, Vector};

/// What a method records its work with.
pub struct Step<'a, 's, T: Real> {
    pub q: &'a Recorder,
    pub system: &'a mut System<'s, T>,
    pub controls: Controls<'a>,
}

/// A method, with its work vectors.
pub trait Iteration<T: Real> {
    /// How many iterations a round of the loop holds.
    fn rounds(&self, system: &System<'_, T>) -> usize;

    /// Has the norm of `r` judged, and prepares a cycle from it. It may change `r`.
    fn start(&mut self, step: &mut Step<'_, '_, T>, stage: Stage, r: &mut Vector<T>) -> Result<()>;

    fn iterate(
        &mut self,
        step: &mut Step<'_, '_, T>,
        r: &mut Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<()>;

    /// Brings `x` up to date at the end of a cycle.
    fn finish(&mut self, _: &mut Step<'_, '_, T>, _x: &mut Vector<T>) -> Result<()> {
        Ok(())
    }
}

/// Records a solve that improves `x`. It may change `b`.
pub fn record<T: Real>(
    q: &Recorder,
    system: &mut System<'_, T>,
    scalars: &mut Scalars,
    b: &mut Vector<T>,
    x: &mut Vector<T>,
) -> Result<()> {
    let settings = system.settings;
    let method: &mut dyn Iteration<T> = match settings.method {
        Method::Cg => &mut Cg::new(q, system)?,
        Method::Gmres | Method::FlexibleGmres => &mut Gmres::new(q, system)?,
        Method::BiCgStab => &mut BiCgStab::new(q, system)?,
        Method::Minres => &mut Minres::new(q, system)?,
    };
    let needs_residual = settings.first_guess || settings.can_restart();
    let mut r = system.vector_if(q, needs_residual)?;
    let mut running = q.scalar(1)?;
    let step = &mut Step { q, system, controls: Controls { scalars, running: &mut running } };
    if !needs_residual {
        return cycle(method, step, b, x);
    }
    if settings.first_guess {
        q.copy(b, &mut r)?;
        method.start(step, Stage::Reference, &mut r)?;
    }
    let mut cycle_from_x = |step: &mut Step<'_, '_, T>| {
        step.system.multiply(q, x, &mut r)?;
        r.aypx(q, -T::ONE, &*b)?;
        cycle(method, step, &mut r, x)
    };
    if !settings.can_restart() {
        return cycle_from_x(step);
    }
    q.repeat_while(&mut q.scalar(1)?, |q, again| {
        cycle_from_x(step)?;
        resume(q, 1, &step.controls.scalars.state, step.controls.running, again).map(drop)
    })
}

fn cycle<T: Real>(
    method: &mut dyn Iteration<T>,
    step: &mut Step<'_, '_, T>,
    r: &mut Vector<T>,
    x: &mut Vector<T>,
) -> Result<()> {
    method.start(step, Stage::Start, r)?;
    let Step { q, system, controls: Controls { scalars, running } } = step;
    q.repeat_while(running, |q, running| {
        let step = &mut Step { q, system, controls: Controls { scalars, running } };
        (0..method.rounds(step.system)).try_for_each(|_| method.iterate(step, r, x))
    })?;
    method.finish(step, x)
}

impl<T: Real> Step<'_, '_, T> {
    /// Multiplies `y` by `scales`, and sets `sums` to `u . y` and the norm of `y`.
    pub fn scale_and_sum(
        &mut self,
        scales: View<'_, T>,
        u: View<'_, T>,
        y: &mut Vector<T>,
        sums: &mut DeviceScalar<Sums>,
    ) -> Result<()> {
        let running = &*self.controls.running;
        scale_and_sum::<T>(self.q, self.shape(), running, sums, scales, u, y).map(drop)
    }

    /// The same for `y = A x`.
    pub fn multiply_and_sum(
        &mut self,
        x: &Vector<T>,
        scales: View<'_, T>,
        u: View<'_, T>,
        y: &mut Vector<T>,
        sums: &mut DeviceScalar<Sums>,
    ) -> Result<()> {
        let Some(a) = self.system.sliced() else {
            self.system.multiply(self.q, x, y)?;
            return self.scale_and_sum(scales, u, y, sums);
        };
        let (running, a) = (&*self.controls.running, a.arguments());
        multiply_and_sum::<T>(self.q, self.shape(), running, sums, a, x, scales, u, y).map(drop)
    }

    /// The launch of a pass over the vectors.
    pub fn shape(&self) -> Launch {
        shape(self.q.device(), self.system.len, 3)
    }
}
