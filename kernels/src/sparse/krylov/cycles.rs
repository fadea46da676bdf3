//! The loops that every method runs in: over cycles, and over a cycle's iterations.

use warplend::prelude::*;
use warplend::{Recorder, Result};

use super::Method;
use super::bicgstab::BiCgStab;
use super::cg::Cg;
use super::cg_single::SingleReductionCg;
use super::control::{Controls, Scalars, Stage, resume};
use super::gmres::Gmres;
use super::minres::Minres;
use super::step::Step;
use super::system::System;
use super::team::{Loop, Script};
use crate::{Real, Vector};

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

/// Records a solve that improves `x`.
pub fn record<T: Real>(
    q: &Recorder,
    system: &mut System<'_, T>,
    scalars: &mut Scalars,
    b: &Vector<T>,
    x: &mut Vector<T>,
) -> Result<()> {
    let settings = system.settings;
    let method: &mut dyn Iteration<T> = match settings.method {
        Method::Cg if settings.single_reduction => &mut SingleReductionCg::new(q, system)?,
        Method::Cg => &mut Cg::new(q, system)?,
        Method::Gmres | Method::FlexibleGmres => &mut Gmres::new(q, system)?,
        Method::BiCgStab => &mut BiCgStab::new(q, system)?,
        Method::Minres => &mut Minres::new(q, system)?,
    };
    let mut r = system.vector(q)?;
    let mut running = q.scalar(1)?;
    let step = &mut Step { q, system, controls: Controls { scalars, running: &mut running } };
    let residual_of = |step: &Step<'_, '_, T>, x: &Vector<T>, r: &mut Vector<T>| {
        step.system.multiply(q, x, r)?;
        r.aypx(q, -T::ONE, b)
    };
    q.copy(b, &mut r)?;
    if settings.first_guess {
        method.start(step, Stage::Reference, &mut r)?;
        residual_of(step, x, &mut r)?;
    }
    repeat(q, step.system.script, Loop::Cycles, &mut q.scalar(1)?, |again| {
        cycle(method, step, &mut r, x)?;
        let mut is_stale = q.scratch_scalar()?;
        resume(
            q,
            1,
            &step.controls.scalars.state,
            step.controls.running,
            again,
            write_only(&mut is_stale),
        )?;
        if step.system.script.is_some() {
            residual_of(step, x, &mut r)?;
            // The ranks learn from a sum whether there is another cycle.
            return step.combine(&mut q.scratch::<f64>(0)?);
        }
        // This loop makes one round, or none after the last cycle.
        q.repeat_while(&mut is_stale, |_, is_stale| {
            residual_of(step, x, &mut r)?;
            q.set(is_stale, 0).map(drop)
        })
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
    repeat(q, system.script, Loop::Iterations, running, |running| {
        let step = &mut Step { q, system, controls: Controls { scalars, running } };
        (0..method.rounds(step.system)).try_for_each(|_| method.iterate(step, r, x))
    })?;
    method.finish(step, x)
}

/// A loop in the graph, or across ranks one that the host drives.
fn repeat(
    q: &Recorder,
    script: Option<&Script>,
    kind: Loop,
    condition: &mut DeviceScalar<u32>,
    body: impl FnOnce(&mut DeviceScalar<u32>) -> Result<()>,
) -> Result<()> {
    match script {
        Some(script) => script.repeat(q, kind, || body(condition)),
        None => q.repeat_while(condition, |_, condition| body(condition)),
    }
}
