//! Chronopoulos and Gear's form of conjugate gradients, whose sums all come at the end of an
//! iteration.
//!
//! It multiplies `z` where the usual form multiplies `p`, and keeps `A p` up to date by recurrence.

use warplend::prelude::*;
use warplend::{GridReduction, Recorder, Result};

use super::cg::{CARRY, R_DOT_Z, STEP, judge_curvature, judge_preconditioner};
use super::control::{Control, ITERATIONS, Stage};
use super::cycles::Iteration;
use super::step::Step;
use super::sums::Sums;
use super::system::System;
use crate::sparse::sweep::{GROUP, at, gather, get, groups, put};
use crate::{Real, Vector};

#[derive(Clone, Copy, Arguments)]
struct Vectors<'k, T: Real> {
    /// `A z`.
    w: &'k [T],
    p: Cells<'k, T>,
    /// `A p`.
    s: Cells<'k, T>,
    z: Cells<'k, T>,
    r: Cells<'k, T>,
    /// Empty at the start of a cycle, which takes no step.
    x: Cells<'k, T>,
}

/// Takes the step, sets `z = scales * r`, and gives `r . z` and the tested norm.
#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 2)]
fn cg_single_step<T: Real>(
    t: Thread,
    state: &[f64],
    running: &u32,
    result: GridReduction<Sums>,
    tests_r: bool,
    scales: &[T],
    vectors: Vectors<'_, T>,
) {
    if *running == 0 {
        return;
    }
    let Vectors { w, p, s, z, r, x } = vectors;
    let (step, carry) = (T::from_f64(state[STEP]), T::from_f64(state[CARRY]));
    // The first direction must not take up a NaN from an earlier solve.
    let turn = |new: T, old: T| if carry == T::ZERO { new } else { new + carry * old };
    let mut sums = Sums::ZERO;
    for group in groups(t, r.len()) {
        let mut new_r = gather(group, |i| get(r, i));
        let scales = gather(group, |i| at(scales, i, T::ONE));
        if !x.is_empty() {
            let new_p = gather(group, |i| turn(get(z, i), get(p, i)));
            let new_s = gather(group, |i| turn(at(w, i, T::ZERO), get(s, i)));
            let old_x = gather(group, |i| get(x, i));
            unroll!(GROUP, |k| {
                new_r[k] -= step * new_s[k];
                put(p, group[k], new_p[k]);
                put(s, group[k], new_s[k]);
                put(x, group[k], old_x[k] + step * new_p[k]);
                put(r, group[k], new_r[k]);
            });
        }
        unroll!(GROUP, |k| {
            let new_z = scales[k] * new_r[k];
            put(z, group[k], new_z);
            sums.add(new_r[k], new_z, if tests_r { new_r[k] } else { new_z });
        });
    }
    result.reduce(sums, Sums::plus);
}

/// The sums are those of the residual, and then those with `z . A z`.
#[kernel(block = 1)]
fn cg_single_decide(control: Control<'_>, stage: Stage, sums: &[Sums]) {
    if control.has_stopped() || !control.judge(stage, sums[0].norm()) {
        return;
    }
    let state = control.state;
    let r_dot_z = sums[0].dot;
    let [old_r_dot_z, old_curvature] =
        if stage == Stage::Start { [0.0; 2] } else { state.get_chunk(R_DOT_Z) };
    let carry = if stage == Stage::Start { 0.0 } else { r_dot_z / old_r_dot_z };
    let curvature = sums[1].dot - carry * carry * old_curvature;
    state.set(ITERATIONS, state.get(ITERATIONS) + 1.0);
    state.set_chunk(STEP, [r_dot_z / curvature, carry, r_dot_z, curvature]);
    control.stop(
        judge_preconditioner(r_dot_z, old_r_dot_z).or(judge_curvature(curvature, old_curvature)),
    );
}

pub struct SingleReductionCg<T: Real> {
    w: Vector<T>,
    p: Vector<T>,
    s: Vector<T>,
    z: Vector<T>,
    sums: DeviceBuffer<Sums>,
}

impl<T: Real> SingleReductionCg<T> {
    pub fn new(q: &Recorder, system: &System<'_, T>) -> Result<Self> {
        Ok(Self {
            w: system.vector(q)?,
            p: system.vector(q)?,
            s: system.vector(q)?,
            z: system.vector(q)?,
            sums: q.scratch(2)?,
        })
    }

    fn advance(
        &mut self,
        step: &mut Step<'_, '_, T>,
        stage: Stage,
        r: &mut Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        let Self { w, p, s, z, sums } = self;
        let (mut of_residual, mut of_product) = sums.split_at_mut(1);
        let tests_r = step.system.settings.true_residual;
        cg_single_step::<T>(
            step.q,
            step.shape(),
            &step.controls.scalars.state,
            &*step.controls.running,
            &mut of_residual,
            tests_r,
            &*step.system.scales,
            VectorsArgs { w: &*w, p: &mut *p, s, z: &mut *z, r: &mut *r, x },
        )?;
        let none = p.view(..0);
        if step.system.has_preconditioner() {
            step.precondition(r, z)?;
            let (other, tested) = if tests_r { (&*z, r) } else { (&*r, &mut *z) };
            step.scale_and_sum(none, other.as_view(), tested, &mut of_residual)?;
        }
        step.multiply_and_sum(z, none, z.as_view(), w, &mut of_product)?;
        step.combine(sums)?;
        cg_single_decide(step.q, 1, step.controls.arguments(), stage, &*sums).map(drop)
    }
}

impl<T: Real> Iteration<T> for SingleReductionCg<T> {
    fn rounds(&self, system: &System<'_, T>) -> usize {
        system.rounds(4)
    }

    fn start(&mut self, step: &mut Step<'_, '_, T>, stage: Stage, r: &mut Vector<T>) -> Result<()> {
        self.advance(step, stage, r, &mut Vector::zeros(step.q, 0)?)
    }

    fn iterate(
        &mut self,
        step: &mut Step<'_, '_, T>,
        r: &mut Vector<T>,
        x: &mut Vector<T>,
    ) -> Result<()> {
        self.advance(step, Stage::Iteration, r, x)
    }
}
