//! Conjugate gradients as three fused kernels to an iteration, in a graph's loop.
//!
//! The step in `x` is put off until the next direction is formed, which reads the old one anyway.

use warplend::prelude::*;
use warplend::{GridReduction, Recorder, Result};

use super::Reason;
use super::control::{Control, ITERATIONS, OWN, REFERENCE, Scalars};
use super::sliced::Sliced;
use super::solver::{System, rounds_of};
use super::sweep::{GROUP, add, at, gather, get, groups, last_at, put, shape};
use crate::{Real, Vector};

/// The kernels' `min_blocks`. With more, they would spill registers.
const BLOCKS_PER_CORE: usize = 3;

/// The step that `x` has yet to take.
const STEP: usize = OWN;
/// The share of the old direction in the new.
const CARRY: usize = OWN + 1;
const R_DOT_Z: usize = OWN + 2;
const CURVATURE: usize = OWN + 3;

#[inline(always)]
pub fn judge_preconditioner(r_dot_z: f64, before: f64) -> Option<Reason> {
    match r_dot_z {
        _ if !r_dot_z.is_finite() => Some(Reason::DivergedNanOrInf),
        0.0 => Some(Reason::ConvergedAtol),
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

#[derive(Clone, Copy, PartialEq, Value)]
enum Then {
    Nothing,
    SetReference,
    Judge,
}

/// Takes the step in `r`, and measures it. An empty `z` stands for `scales * r`.
#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 3)]
fn cg_residual<T: Real>(
    t: Thread,
    control: Control<'_>,
    reduction: GridReduction<[f64; 2]>,
    then: Then,
    w: &[T],
    z: &[T],
    scales: &[T],
    r: Cells<T>,
) {
    if control.has_stopped() {
        return;
    }
    let (state, mut sums) = (control.state, [0.0; 2]);
    let step = T::from_f64(state.get(STEP));
    for group in groups(t, r.len()) {
        let (old, w, scales) = (
            gather(group, |i| get(r, i)),
            gather(group, |i| last_at(w, i, T::ZERO)),
            gather(group, |i| at(scales, i, T::ONE)),
        );
        unroll!(GROUP, |k| {
            let new = old[k] - step * w[k];
            let z = at(z, group[k], scales[k] * new).to_f64();
            put(r, group[k], new);
            sums = [sums[0] + new.to_f64() * z, sums[1] + z * z];
        });
    }
    match (reduction.reduce(sums, add), then) {
        (Some([_, square]), Then::SetReference) => state.set(REFERENCE, square.sqrt()),
        (Some([r_dot_z, square]), Then::Judge) => {
            let before = state.get(R_DOT_Z);
            control.stop(control.judge(square.sqrt()).or_else(|| {
                state.set(ITERATIONS, state.get(ITERATIONS) + 1.0);
                judge_preconditioner(r_dot_z, before)
            }));
            state.set_chunk(CARRY, [if before == 0.0 { 0.0 } else { r_dot_z / before }, r_dot_z]);
        }
        _ => {}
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
                put(p, group[k], z[k] + carry * old_p[k]);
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
                .map(|i| (at(p, i, T::ZERO) * at(w, i, T::ZERO)).to_f64())
                .sum(),
        );
    }
}

#[kernel(instances(T = [f32, f64]), max_threads = 256, min_blocks = 3)]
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
        curvature += (at(p, row, T::ZERO) * *w).to_f64();
    }
    choose_step(control, reduction, curvature);
}

/// `r` holds `b` at the start.
pub fn record<T: Real>(
    q: &Recorder,
    system: &System<'_, T>,
    scalars: &mut Scalars,
    running: &mut DeviceScalar<u32>,
    r: &mut Vector<T>,
    x: &mut Vector<T>,
) -> Result<()> {
    let (len, none, scales) = (x.len(), q.zeros::<T>(0)?, system.scales);
    let (mut p, mut w, shape) = (
        Vector::zeros(q, len)?,
        Vector::from(q.scratch(len)?),
        shape(q.device(), len, BLOCKS_PER_CORE),
    );
    if system.sliced.is_none() {
        // An operator that does not mark it write-only would keep a cancelled solve's poison.
        q.fill(&mut w, T::ZERO)?;
    }
    let mut z = Vector::zeros(q, if system.preconditioner.is_some() { len } else { 0 })?;
    // The reductions store their results, but the kernels use those that they return.
    let mut sums = q.scratch_scalar()?;
    let mut curvature = q.scratch_scalar()?;
    let mut measure = |scalars: &mut Scalars,
                       running: &mut _,
                       then,
                       w: &DeviceBuffer<T>,
                       r: &mut Vector<T>,
                       z: &mut Vector<T>| {
        let mut pass = |then, [w, z, scales]: [&DeviceBuffer<T>; 3], r: &mut Vector<T>| {
            let control = scalars.with(running);
            cg_residual::<T>(q, shape, control, &mut sums, then, w, z, scales, r).map(drop)
        };
        let Some(preconditioner) = system.preconditioner else {
            return pass(then, [w, &none, scales], r);
        };
        pass(Then::Nothing, [w, &none, &none], r)?;
        preconditioner(q, r, z)?;
        pass(then, [&none, z, &none], r)
    };
    if system.settings.first_guess {
        measure(scalars, running, Then::SetReference, &none, r, &mut z)?;
        (system.operator)(q, x, &mut w)?;
        r.axpy(q, -T::ONE, &w)?;
    }
    measure(scalars, running, Then::Judge, &none, r, &mut z)?;
    q.repeat_while(running, |q, running| {
        (0..rounds_of(system, 4)).try_for_each(|_| {
            cg_direction::<T>(
                q,
                shape,
                scalars.with(running),
                false,
                if z.is_empty() { &*r } else { &z },
                scales,
                &mut p,
                x,
            )?;
            match system.sliced {
                Some(a) => cg_product::<T>(
                    q,
                    shape,
                    scalars.with(running),
                    &mut curvature,
                    a.arguments(),
                    &p,
                    write_only(&mut w),
                )?,
                None => (system.operator)(q, &p, &mut w).and_then(|()| {
                    cg_curvature::<T>(q, shape, scalars.with(running), &mut curvature, &p, &w)
                })?,
            };
            measure(scalars, running, Then::Judge, &w, r, &mut z)
        })
    })?;
    cg_direction::<T>(q, shape, scalars.with(running), true, &none, &none, &mut p, x).map(drop)
}
