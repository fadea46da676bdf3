//! MINRES, after Paige and Saunders: Lanczos's recurrence, with its tridiagonal matrix reduced by
//! rotations as it grows.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{GridReduction, Recorder, Result};

use super::Reason;
use super::control::{Control, ITERATIONS, OWN, Restart, Stage};
use super::cycles::Iteration;
use super::scaling::scaled;
use super::step::Step;
use super::sums::Sums;
use super::system::System;
use crate::sparse::sweep::{at, groups};
use crate::{Real, Vector};

/// The tridiagonal matrix's newest diagonal entry, and the lengths of the last two Lanczos vectors.
const ALPHA: usize = OWN;
const BETA: usize = OWN + 1;
const OLD_BETA: usize = OWN + 2;
/// The last rotation's sine. The place before it has the cosine, and the two after it have the top
/// two entries of the next column.
const SINE: usize = OWN + 4;
/// The residual's norm, by the preconditioner's inner product.
const LEFT: usize = OWN + 7;
/// The finished column, from the top, with its last entry inverted; and then the step's length.
const COLUMN: usize = OWN + 8;

/// What is decided from the latest sums.
#[derive(Clone, Copy, Value)]
enum Decision {
    /// The sums are of the first Lanczos vector.
    Begin,
    /// The sums are of the product.
    TakeAlpha,
    /// The sums are of the next Lanczos vector.
    Rotate,
    /// The sums are of the true residual, if that is tested.
    Judge(Stage),
}

/// The norm by the preconditioner's inner product.
#[inline(always)]
fn length(control: Control<'_>, square: f64) -> f64 {
    control.stop((square < 0.0).then_some(Reason::DivergedIndefinitePc));
    square.sqrt()
}

#[inline(always)]
fn rotate(control: Control<'_>, next_beta: f64, epsilon: f64) {
    let state = control.state;
    let [alpha, beta, _, cosine, sine, top, middle, left] = state.get_chunk(ALPHA);
    let above = cosine * middle + sine * alpha;
    let diagonal = sine * middle - cosine * alpha;
    let pivot = diagonal.hypot(next_beta);
    if pivot <= epsilon * above.abs().max(top.abs()) {
        // The matrix is singular on this space, or only rounding is left.
        return control.restart(Restart::InDoubt);
    }
    let pending = [sine * next_beta, -cosine * next_beta];
    let (cosine, sine) = (diagonal / pivot, next_beta / pivot);
    state.set_chunk(BETA, [next_beta, beta, cosine, sine, pending[0], pending[1], sine * left]);
    state.set_chunk(COLUMN, [top, above, pivot.recip(), cosine * left]);
}

#[kernel(block = 1)]
fn minres_decide(
    control: Control<'_>,
    decision: Decision,
    tests_r: bool,
    epsilon: f64,
    sums: &Sums,
) {
    if control.has_stopped() {
        return;
    }
    let state = control.state;
    match decision {
        Decision::Begin => {
            let beta = length(control, sums.dot);
            // A product that has underflowed must not pass for a residual of zero.
            let is_lost = beta == 0.0 && sums.norm() != 0.0;
            control.stop(is_lost.then_some(Reason::DivergedBreakdown));
            state.set_chunk(ALPHA, [0.0, beta, 0.0, -1.0, 0.0, 0.0, 0.0, beta]);
            state.set_chunk(COLUMN, [0.0; 4]);
        }
        Decision::TakeAlpha => state.set(ALPHA, sums.dot),
        Decision::Rotate => rotate(control, length(control, sums.dot), epsilon),
        Decision::Judge(stage) => {
            if stage == Stage::Iteration {
                state.set(ITERATIONS, state.get(ITERATIONS) + 1.0);
            }
            let goes_on = control.judge(stage, if tests_r { sums.norm() } else { state.get(LEFT) });
            if goes_on && state.get(BETA) == 0.0 {
                match stage {
                    Stage::Iteration => control.restart(Restart::InDoubt),
                    _ => control.stop(Some(Reason::DivergedPcFailed)),
                }
            }
        }
    }
}

/// Makes the next Lanczos vector of the product `z`, and leaves it in `z` too.
#[kernel(instances(T = [f32, f64]))]
fn minres_extend<T: Real>(
    t: Thread,
    state: &[f64],
    running: &u32,
    z: Disjoint<T>,
    newer: Disjoint<T>,
    older: Disjoint<T>,
) {
    if *running == 0 {
        return;
    }
    let (alpha, beta, old_beta) = (state[ALPHA], state[BETA], state[OLD_BETA]);
    let of_newer = T::from_f64(alpha / beta);
    let of_older = T::from_f64(if old_beta == 0.0 { 0.0 } else { beta / old_beta });
    for (((_, z), (_, newer)), (_, older)) in z.each(t).zip(newer.each(t)).zip(older.each(t)) {
        *z = *z - of_older * *older - of_newer * *newer;
        (*older, *newer) = (*newer, *z);
    }
}

/// The vectors of the step in `x`.
#[derive(Clone, Copy, Arguments)]
struct Directions<'k, T: Real> {
    /// The preconditioned Lanczos vector, at length one.
    v: Cells<'k, T>,
    newer: Cells<'k, T>,
    older: Cells<'k, T>,
}

/// Takes the step in `x`, and in `r` unless that is empty, and makes `v` of `z`. It gives the norm
/// of `r`.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn minres_step<T: Real>(
    t: Thread,
    state: &[f64],
    running: &u32,
    result: GridReduction<Sums>,
    lanczos: &[T],
    z: &[T],
    directions: Directions<'_, T>,
    r: Cells<T>,
    x: Cells<T>,
) {
    if *running == 0 {
        return;
    }
    let Directions { v, newer, older } = directions;
    let [top, above, inverse, length] = [0, 1, 2, 3].map(|k| T::from_f64(state[COLUMN + k]));
    let of_r = T::from_f64(state[SINE] * state[SINE]);
    let of_lanczos = T::from_f64(state[COLUMN + 2] * state[COLUMN + 3]);
    let normaliser = if state[BETA] == 0.0 { 0.0 } else { state[BETA].recip() };
    let mut sums = Sums::ZERO;
    for i in groups(t, z.len()).flatten().filter(|&i| i < z.len()) {
        // A cycle's start has no `x`, and takes no step.
        if !x.is_empty() {
            let last = newer.get(i);
            let next = (v.get(i) - top * older.get(i) - above * last) * inverse;
            x.set(i, x.get(i) + length * next);
            older.set(i, last);
            newer.set(i, next);
        }
        v.set(i, scaled(z[i], normaliser));
        if !r.is_empty() {
            if !x.is_empty() {
                r.set(i, of_r * r.get(i) - of_lanczos * at(lanczos, i, T::ZERO));
            }
            sums.add(T::ZERO, T::ZERO, r.get(i));
        }
    }
    result.reduce(sums, Sums::plus);
}

pub struct Minres<T: Real> {
    /// The last two Lanczos vectors, before preconditioning, the newer first.
    lanczos: [Vector<T>; 2],
    /// The product, and then the newest Lanczos vector after preconditioning.
    z: Vector<T>,
    v: Vector<T>,
    /// The last two directions, the newer first.
    directions: [Vector<T>; 2],
    sums: DeviceScalar<Sums>,
}

impl<T: Real> Minres<T> {
    pub fn new(q: &Recorder, system: &System<'_, T>) -> Result<Self> {
        Ok(Self {
            lanczos: [system.vector(q)?, system.vector(q)?],
            z: system.vector(q)?,
            v: system.vector(q)?,
            directions: [system.vector(q)?, system.vector(q)?],
            sums: q.scratch_scalar()?,
        })
    }

    fn decide(&mut self, step: &mut Step<'_, '_, T>, decision: Decision) -> Result<()> {
        if step.system.settings.true_residual || !matches!(decision, Decision::Judge(_)) {
            step.combine(&mut self.sums)?;
        }
        let tests_r = step.system.settings.true_residual;
        let epsilon = T::EPSILON.to_f64();
        minres_decide(step.q, 1, step.controls.arguments(), decision, tests_r, epsilon, &self.sums)
            .map(drop)
    }

    /// Preconditions the newest Lanczos vector, which `z` holds too, and takes its length.
    fn measure(&mut self, step: &mut Step<'_, '_, T>, decision: Decision) -> Result<()> {
        if step.system.has_preconditioner() {
            step.precondition(&self.lanczos[0], &mut self.z)?;
        }
        let scales = Arc::clone(&step.system.scales);
        step.scale_and_sum(
            scales.as_view(),
            self.lanczos[0].as_view(),
            &mut self.z,
            &mut self.sums,
        )?;
        self.decide(step, decision)
    }

    fn advance(
        &mut self,
        step: &mut Step<'_, '_, T>,
        stage: Stage,
        r: &mut Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        let Self { lanczos, z, v, directions: [newer, older], sums } = self;
        let tested = if step.system.settings.true_residual { r.len() } else { 0 };
        minres_step::<T>(
            step.q,
            step.shape(),
            &step.controls.scalars.state,
            &*step.controls.running,
            sums,
            &lanczos[0],
            &*z,
            DirectionsArgs { v, newer, older },
            &mut r.view_mut(..tested),
            x,
        )?;
        self.decide(step, Decision::Judge(stage))
    }
}

impl<T: Real> Iteration<T> for Minres<T> {
    fn rounds(&self, system: &System<'_, T>) -> usize {
        system.rounds(2)
    }

    fn start(&mut self, step: &mut Step<'_, '_, T>, stage: Stage, r: &mut Vector<T>) -> Result<()> {
        let q = step.q;
        q.copy(r, &mut self.lanczos[0])?;
        q.copy(r, &mut self.z)?;
        for earlier in self.directions.iter_mut().chain([&mut self.lanczos[1]]) {
            q.fill(earlier, T::ZERO)?;
        }
        self.measure(step, Decision::Begin)?;
        self.advance(step, stage, r, &mut Vector::zeros(q, 0)?)
    }

    fn iterate(
        &mut self,
        step: &mut Step<'_, '_, T>,
        r: &mut Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        step.multiply_and_sum(
            &self.v,
            self.v.view(..0),
            self.v.as_view(),
            &mut self.z,
            &mut self.sums,
        )?;
        self.decide(step, Decision::TakeAlpha)?;
        let [newer, older] = &mut self.lanczos;
        let (state, running) = (&step.controls.scalars.state, &*step.controls.running);
        minres_extend::<T>(step.q, r.len(), state, running, &mut self.z, newer, older)?;
        self.measure(step, Decision::Rotate)?;
        self.advance(step, Stage::Iteration, r, x)
    }
}
