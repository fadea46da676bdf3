//! BiCGStab. An iteration takes two steps: along a direction `p`, and along the residual that is
//! left.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{GridReduction, Recorder, Result};

use super::Reason;
use super::control::{Control, ITERATIONS, OWN, Stage};
use super::cycles::Iteration;
use super::scaling::scaled;
use super::step::Step;
use super::sums::Sums;
use super::system::System;
use crate::sparse::sweep::{GROUP, at, gather, get, groups, put};
use crate::{Real, Vector};

/// The lengths of the two steps.
const ALPHA: usize = OWN;
const OMEGA: usize = OWN + 1;
/// The share of the old direction in the new.
const BETA: usize = OWN + 2;
/// The residual's dot product with the shadow, which is the first residual at length one.
const RHO: usize = OWN + 3;
/// A flag: 1 in a cycle's first iteration, and 0 afterwards.
const IS_FIRST: usize = OWN + 4;

/// What is decided from the latest sums.
#[derive(Clone, Copy, Value)]
enum Decision {
    /// The sums are of the residual.
    Judge(Stage),
    /// The sums are of the preconditioned operator times `p`.
    ChooseAlpha,
    /// The sums are of the preconditioned operator times the residual.
    ChooseOmega,
}

#[kernel(block = 1)]
fn bicgstab_decide(control: Control<'_>, decision: Decision, sums: &Sums) {
    if control.has_stopped() {
        return;
    }
    let state = control.state;
    let norm = sums.norm();
    let [alpha, omega, _, rho] = state.get_chunk(ALPHA);
    match decision {
        Decision::ChooseAlpha if !sums.dot.is_finite() => {
            control.stop(Some(Reason::DivergedNanOrInf))
        }
        Decision::ChooseAlpha if sums.dot == 0.0 => control.stop(Some(Reason::DivergedBreakdown)),
        Decision::ChooseAlpha => state.set(ALPHA, rho / sums.dot),
        // The first step may have left no residual.
        Decision::ChooseOmega => {
            state.set(OMEGA, if norm == 0.0 { 0.0 } else { sums.dot / norm / norm })
        }
        Decision::Judge(Stage::Iteration) => {
            state.set(ITERATIONS, state.get(ITERATIONS) + 1.0);
            if control.judge(Stage::Iteration, norm) {
                control
                    .stop((omega == 0.0 || sums.dot == 0.0).then_some(Reason::DivergedBreakdown));
                state.set_chunk(BETA, [sums.dot / rho * (alpha / omega), sums.dot, 0.0]);
            }
        }
        Decision::Judge(stage) => {
            control.judge(stage, norm);
            state.set_chunk(RHO, [norm, 1.0]);
        }
    }
}

/// Forms `p` from the residual, and from the old `p` and its image `v`.
#[kernel(instances(T = [f32, f64]))]
fn bicgstab_direction<T: Real>(
    t: Thread,
    state: &[f64],
    running: &u32,
    r: &[T],
    v: &[T],
    p: Disjoint<T>,
    shadow: Disjoint<T>,
) {
    if *running == 0 {
        return;
    }
    if state[IS_FIRST] != 0.0 {
        let factor = state[RHO].recip();
        for ((i, p), (_, shadow)) in p.each(t).zip(shadow.each(t)) {
            (*p, *shadow) = (r[i], scaled(r[i], factor));
        }
    } else {
        let (omega, beta) = (T::from_f64(state[OMEGA]), T::from_f64(state[BETA]));
        p.each(t).for_each(|(i, p)| *p = r[i] + beta * (*p - omega * v[i]));
    }
}

/// Steps `x` along `direction`, or along `r` if that is empty, and `r` along its `image`. It gives
/// `shadow . r` and the norm of `r`.
#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 3)]
fn bicgstab_step<T: Real>(
    t: Thread,
    length: &[f64],
    running: &u32,
    result: GridReduction<Sums>,
    direction: &[T],
    image: &[T],
    shadow: &[T],
    r: Cells<T>,
    x: Cells<T>,
) {
    if *running == 0 {
        return;
    }
    let length = T::from_f64(length[0]);
    let mut sums = Sums::ZERO;
    for group in groups(t, r.len()) {
        let (old_r, old_x) = (gather(group, |i| get(r, i)), gather(group, |i| get(x, i)));
        let along = gather(group, |i| at(direction, i, T::ZERO));
        let image = gather(group, |i| at(image, i, T::ZERO));
        let shadow = gather(group, |i| at(shadow, i, T::ZERO));
        unroll!(GROUP, |k| {
            let new = old_r[k] - length * image[k];
            let along = if direction.is_empty() { old_r[k] } else { along[k] };
            put(x, group[k], old_x[k] + length * along);
            put(r, group[k], new);
            sums.add(shadow[k], new, new);
        });
    }
    result.reduce(sums, Sums::plus);
}

pub struct BiCgStab<T: Real> {
    p: Vector<T>,
    /// The images of `p` and of the residual under the preconditioned operator.
    v: Vector<T>,
    w: Vector<T>,
    shadow: Vector<T>,
    /// What passes between the operator and the preconditioner.
    between: Vector<T>,
    sums: DeviceScalar<Sums>,
}

impl<T: Real> BiCgStab<T> {
    pub fn new(q: &Recorder, system: &System<'_, T>) -> Result<Self> {
        Ok(Self {
            p: system.vector(q)?,
            v: system.vector(q)?,
            w: system.vector(q)?,
            shadow: system.vector(q)?,
            between: system.vector_if(q, system.has_preconditioner())?,
            sums: q.scratch_scalar()?,
        })
    }

    fn decide(&mut self, step: &mut Step<'_, '_, T>, decision: Decision) -> Result<()> {
        step.combine(&mut self.sums)?;
        bicgstab_decide(step.q, 1, step.controls.arguments(), decision, &self.sums).map(drop)
    }

    /// Takes the first step of an iteration, or the second.
    fn advance(
        &mut self,
        step: &mut Step<'_, '_, T>,
        is_first: bool,
        r: &mut Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        let Self { p, v, w, shadow, between, sums } = self;
        let (from, partner, image) = if is_first { (&*p, &*shadow, v) } else { (&*r, &*r, w) };
        let scales = Arc::clone(&step.system.scales);
        let partner = partner.as_view();
        let is_from_right = step.system.settings.is_from_right();
        if !step.system.has_preconditioner() {
            step.multiply_and_sum(from, scales.as_view(), partner, image, sums)?;
        } else if is_from_right {
            step.precondition(from, between)?;
            step.multiply_and_sum(between, scales.as_view(), partner, image, sums)?;
        } else {
            step.system.multiply(step.q, from, between)?;
            step.precondition(between, image)?;
            step.scale_and_sum(scales.as_view(), partner, image, sums)?;
        }
        let (decision, length) =
            if is_first { (Decision::ChooseAlpha, ALPHA) } else { (Decision::ChooseOmega, OMEGA) };
        step.combine(sums)?;
        bicgstab_decide(step.q, 1, step.controls.arguments(), decision, &*sums)?;

        let none = p.view(..0);
        let direction = match (is_from_right, is_first) {
            (true, _) => between.as_view(),
            (false, true) => p.as_view(),
            (false, false) => none,
        };
        let shadow = if is_first { none } else { shadow.as_view() };
        let length = step.controls.scalars.state.view(length..=length);
        let running = &*step.controls.running;
        bicgstab_step::<T>(
            step.q,
            step.shape(),
            length,
            running,
            sums,
            direction,
            &*image,
            shadow,
            r,
            x,
        )
        .map(drop)
    }
}

impl<T: Real> Iteration<T> for BiCgStab<T> {
    fn rounds(&self, system: &System<'_, T>) -> usize {
        system.rounds(2)
    }

    fn start(&mut self, step: &mut Step<'_, '_, T>, stage: Stage, r: &mut Vector<T>) -> Result<()> {
        if step.system.has_preconditioner() && !step.system.settings.is_from_right() {
            step.precondition(r, &mut self.between)?;
            step.q.copy(&self.between, r)?;
        }
        let scales = Arc::clone(&step.system.scales);
        step.scale_and_sum(scales.as_view(), scales.view(..0), r, &mut self.sums)?;
        self.decide(step, Decision::Judge(stage))
    }

    fn iterate(
        &mut self,
        step: &mut Step<'_, '_, T>,
        r: &mut Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        let Self { p, v, shadow, .. } = self;
        let (state, running) = (&step.controls.scalars.state, &*step.controls.running);
        bicgstab_direction::<T>(step.q, r.len(), state, running, &*r, &*v, p, shadow)?;
        self.advance(step, true, r, x)?;
        self.advance(step, false, r, x)?;
        self.decide(step, Decision::Judge(Stage::Iteration))
    }
}
