//! Conjugate gradients as three fused kernels to an iteration, in a graph's loop.
//!
//! The step in `x` is put off until the next direction is formed, which reads the old one anyway.

use warplend::prelude::*;
use warplend::{GridReduction, Recorder, Result};

use super::Reason;
use super::control::{Control, ITERATIONS, OWN, Stage};
use super::cycles::Iteration;
use super::step::Step;
use super::sums::Sums;
use super::system::System;
use crate::sparse::matrix::sliced::Sliced;
use crate::sparse::sweep::{self, GROUP, at, gather, get, groups, last_at, put};
use crate::{Real, Vector};

/// The `min_blocks` of the kernels that only pass over vectors. With more, they would spill
/// registers.
const BLOCKS_PER_CORE: usize = 3;
/// That of the product. It has only one row's loads in flight, so more threads are worth a spill.
const PRODUCT_BLOCKS_PER_CORE: usize = 4;

/// The step that `x` has yet to take.
pub const STEP: usize = OWN;
/// The share of the old direction in the new.
pub const CARRY: usize = OWN + 1;
pub const R_DOT_Z: usize = OWN + 2;
const CURVATURE: usize = OWN + 3;

#[inline(always)]
pub fn judge_preconditioner(r_dot_z: f64, before: f64) -> Option<Reason> {
    match r_dot_z {
        _ if !r_dot_z.is_finite() => Some(Reason::DivergedNanOrInf),
        // The residual has failed the tests, so it is not zero.
        0.0 => Some(Reason::DivergedBreakdown),
        _ => (r_dot_z * before < 0.0).then_some(Reason::DivergedIndefinitePc),
    }
}

#[inline(always)]
pub fn judge_curvature(curvature: f64, before: f64) -> Option<Reason> {
    match curvature {
        _ if !curvature.is_finite() => Some(Reason::DivergedNanOrInf),
        _ => (curvature == 0.0 || before != 0.0 && (curvature < 0.0) != (before < 0.0))
            .then_some(Reason::DivergedIndefiniteMat),
    }
}

/// Takes the step in `r`, and measures it for a `stage`. An empty `z` stands for `scales * r`.
#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 3)]
fn cg_residual<T: Real>(
    t: Thread,
    control: Control<'_>,
    reduction: GridReduction<Sums>,
    stage: Stage,
    tests_r: bool,
    w: &[T],
    z: &[T],
    scales: &[T],
    r: Cells<T>,
) {
    if control.has_stopped() {
        return;
    }
    let state = control.state;
    let mut sums = Sums::ZERO;
    let step = if w.is_empty() { T::ZERO } else { T::from_f64(state.get(STEP)) };
    let is_stepping = !w.is_empty();
    let is_scaled = z.is_empty();
    let z_or_scales = if is_scaled { scales } else { z };
    for group in groups(t, r.len()) {
        let old = gather(group, |i| get(r, i));
        let w = gather(group, |i| last_at(w, i, T::ZERO));
        let z = gather(group, |i| at(z_or_scales, i, if is_scaled { T::ONE } else { T::ZERO }));
        unroll!(GROUP, |k| {
            let new = old[k] - step * w[k];
            let z = if is_scaled { z[k] * new } else { z[k] };
            if is_stepping {
                put(r, group[k], new);
            }
            sums.add(new, z, if tests_r { new } else { z });
        });
    }
    let Some(sums) = reduction.reduce(sums, Sums::plus) else { return };
    if stage == Stage::Start {
        state.set_chunk(STEP, [0.0; 4]);
    }
    if control.judge(stage, sums.norm()) {
        let before = state.get(R_DOT_Z);
        state.set(ITERATIONS, state.get(ITERATIONS) + 1.0);
        control.stop(judge_preconditioner(sums.dot, before));
        state.set_chunk(CARRY, [if before == 0.0 { 0.0 } else { sums.dot / before }, sums.dot]);
    }
}

/// Takes the step in `r` alone, for a preconditioner that needs it first.
#[kernel(instances(T = [f32, f64]))]
fn cg_step<T: Real>(t: Thread, state: &[f64], running: &u32, w: &[T], r: Disjoint<T>) {
    if *running != 0 {
        let step = T::from_f64(state[STEP]);
        r.each(t).for_each(|(i, r)| *r -= step * w[i]);
    }
}

/// Takes the step in `x`, and unless that is the last forms the next direction.
#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 3)]
fn cg_direction<T: Real>(
    t: Thread,
    control: Control<'_>,
    is_last: bool,
    z: &[T],
    scales: &[T],
    p: Cells<T>,
    x: Cells<T>,
) {
    if control.has_stopped() && !is_last {
        return;
    }
    let [step, carry] = control.state.get_chunk(STEP).map(T::from_f64);
    for group in groups(t, x.len()) {
        let (old_p, old_x) = (gather(group, |i| get(p, i)), gather(group, |i| get(x, i)));
        let z = gather(group, |i| last_at(scales, i, T::ONE) * at(z, i, T::ZERO));
        unroll!(GROUP, |k| {
            if step != T::ZERO {
                put(x, group[k], old_x[k] + step * old_p[k]);
            }
            if !is_last {
                // The first direction must not take up a NaN from an earlier solve.
                put(p, group[k], if carry == T::ZERO { z[k] } else { z[k] + carry * old_p[k] });
            }
        });
    }
}

#[inline(always)]
fn choose_step(control: Control<'_>, reduction: GridReduction<f64>, own_curvature: f64) {
    if let Some(curvature) = reduction.reduce(own_curvature, |a, b| a + b) {
        let [r_dot_z, before] = control.state.get_chunk(R_DOT_Z);
        let reason = judge_curvature(curvature, before);
        control.stop(reason);
        control.state.set(STEP, if reason.is_some() { 0.0 } else { r_dot_z / curvature });
        control.state.set(CURVATURE, curvature);
    }
}

#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 3)]
fn cg_curvature<T: Real>(
    t: Thread,
    control: Control<'_>,
    reduction: GridReduction<f64>,
    p: &[T],
    w: &[T],
) {
    if !control.has_stopped() {
        choose_step(
            control,
            reduction,
            groups(t, p.len())
                .flatten()
                .map(|i| at(p, i, T::ZERO).to_f64() * at(w, i, T::ZERO).to_f64())
                .sum(),
        );
    }
}

#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 4)]
fn cg_product<T: Real>(
    t: Thread,
    control: Control<'_>,
    reduction: GridReduction<f64>,
    a: Sliced<'_, T>,
    p: &[T],
    w: Disjoint<T>,
) {
    if control.has_stopped() {
        return;
    }
    let mut curvature = 0.0;
    for (row, w) in w.each(t) {
        *w = a.streamed_row_times(row, |column| at(p, column, T::ZERO));
        curvature += at(p, row, T::ZERO).to_f64() * w.to_f64();
    }
    choose_step(control, reduction, curvature);
}

pub struct Cg<T: Real> {
    shape: Launch,
    p: Vector<T>,
    w: Vector<T>,
    /// Empty if the kernels scale `r` by themselves.
    z: Vector<T>,
    // The reductions store their results, but the kernels use those that they return.
    sums: DeviceScalar<Sums>,
    curvature: DeviceScalar<f64>,
}

impl<T: Real> Cg<T> {
    pub fn new(q: &Recorder, system: &System<'_, T>) -> Result<Self> {
        Ok(Self {
            shape: sweep::shape(q.device(), system.len, BLOCKS_PER_CORE),
            p: system.vector(q)?,
            w: system.vector(q)?,
            z: system.vector_if(q, system.has_preconditioner())?,
            sums: q.scratch_scalar()?,
            curvature: q.scratch_scalar()?,
        })
    }

    fn measure(
        &mut self,
        step: &mut Step<'_, '_, T>,
        stage: Stage,
        r: &mut Vector<T>,
    ) -> Result<()> {
        let q = step.q;
        let mut w = self.w.view(..if stage == Stage::Iteration { r.len() } else { 0 });
        if step.system.has_preconditioner() {
            cg_step::<T>(q, w.len(), &step.controls.scalars.state, &*step.controls.running, w, r)?;
            step.precondition(r, &mut self.z)?;
            w = w.view(..0);
        }
        let Step { system, controls, .. } = step;
        let control = controls.arguments();
        let tests_r = system.settings.true_residual;
        let scales = &*system.scales;
        cg_residual::<T>(
            q,
            self.shape,
            control,
            &mut self.sums,
            stage,
            tests_r,
            w,
            &self.z,
            scales,
            r,
        )
        .map(drop)
    }
}

impl<T: Real> Iteration<T> for Cg<T> {
    fn rounds(&self, system: &System<'_, T>) -> usize {
        system.rounds(4)
    }

    fn start(&mut self, step: &mut Step<'_, '_, T>, stage: Stage, r: &mut Vector<T>) -> Result<()> {
        self.measure(step, stage, r)
    }

    fn iterate(
        &mut self,
        step: &mut Step<'_, '_, T>,
        r: &mut Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        let Self { shape, p, w, z, curvature, .. } = self;
        let Step { q, system, controls } = step;
        let z = if system.has_preconditioner() { &*z } else { &*r };
        cg_direction::<T>(*q, *shape, controls.arguments(), false, z, &*system.scales, p, x)?;
        if let Some(a) = system.sliced() {
            let shape = sweep::shape(q.device(), w.len(), PRODUCT_BLOCKS_PER_CORE);
            let w = write_only(w);
            cg_product::<T>(*q, shape, controls.arguments(), curvature, a.arguments(), &*p, w)?;
        } else {
            system.multiply(q, p, w)?;
            cg_curvature::<T>(*q, *shape, controls.arguments(), curvature, &*p, &*w)?;
        }
        self.measure(step, Stage::Iteration, r)
    }

    fn finish(&mut self, step: &mut Step<'_, '_, T>, x: &mut Vector<T>) -> Result<()> {
        let control = step.controls.arguments();
        let none = self.w.view(..0);
        cg_direction::<T>(step.q, self.shape, control, true, none, none, &mut self.p, x).map(drop)
    }
}
