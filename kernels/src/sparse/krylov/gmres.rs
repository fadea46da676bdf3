//! Restarted GMRES, from the left, from the right and flexible.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{GridReduction, Recorder, Result, View};

use super::control::{Control, ITERATIONS, OWN, REASON, ROUNDING, Restart, Stage};
use super::cycles::Iteration;
use super::scaling::scaled;
use super::step::Step;
use super::sums::Sums;
use super::system::System;
use super::{Method, Reason};
use crate::sparse::sweep::{GROUP, at, gather, groups, shape};
use crate::{Real, Vector};

/// The basis vectors of this cycle that have their column of the Hessenberg matrix.
const COLUMNS: usize = OWN;
/// The length of the newest basis vector, before it is normalised.
const LENGTH: usize = OWN + 1;
/// An entry of a column is only rounding if it is this many epsilons of the largest.
const NEGLIGIBLE: f64 = 16.0;

/// The small dense problem of a cycle.
#[derive(Clone, Copy, Arguments)]
struct Cycle<'k> {
    /// The rotated Hessenberg matrix, column by column.
    triangle: Cells<'k, f64>,
    /// The cosine and sine of each rotation.
    rotations: Cells<'k, [f64; 2]>,
    /// The rotated right-hand side, and in the end the basis vectors' weights.
    weights: Cells<'k, f64>,
}

/// Which orthogonalisation of a vector it is.
#[derive(Clone, Copy, PartialEq, Value)]
enum Pass {
    Only,
    First,
    Second,
}

/// Whether a launch has whole vectors, or one rank's part of them.
#[derive(Clone, Copy, PartialEq, Value)]
enum Share {
    Whole,
    /// The norm needs the sums of all ranks, so a second launch, on no elements, finishes the step.
    OneRank,
}

/// Block `[piece, k]` takes the dot product of basis vector `k` with a piece of `scales * w`.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn gmres_dots<T: Real>(
    t: Thread,
    state: &[f64],
    running: &u32,
    basis: &[T],
    w: &[T],
    scales: &[T],
    dots: Cells<f64>,
) {
    let len = w.len();
    let (piece, k) = (t.block_idx().x as usize, t.block_idx().y as usize);
    let pieces = t.grid_dim().x as usize;
    if *running == 0 || k > state[COLUMNS] as usize {
        return;
    }
    let end = len.min((piece + 1) * len.div_ceil(pieces));
    let v = &basis[k * len..][..end];
    let size = t.block_size();
    let mut sum = 0.0;
    for first in (piece * len.div_ceil(pieces) + t.local_index()..end).step_by(GROUP * size) {
        let products = gather(std::array::from_fn(|k| first + k * size), |i| {
            at(v, i, T::ZERO) * (at(scales, i, T::ONE) * at(&w[..end], i, T::ZERO))
        });
        unroll!(GROUP, |k| sum += products[k].to_f64());
    }
    // With no barrier, the CPU needs no fibers.
    let sum = if size == 1 { sum } else { t.block_reduce(sum, |a, b| a + b) };
    if t.local_index() == 0 {
        dots.set(k * pieces + piece, sum);
    }
}

/// Sets `u` to `scales * w` less its parts along the basis, and extends the dense problem by it.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn gmres_extend<T: Real>(
    t: Thread,
    control: Control<'_>,
    reduction: GridReduction<Sums>,
    cycle: Cycle<'_>,
    stage: Stage,
    pass: Pass,
    share: Share,
    total: &[Sums],
    basis: &[T],
    dots: &[f64],
    w: &[T],
    scales: &[T],
    u: Disjoint<T>,
    column: Shared<[f64]>,
    rotations: Shared<[[f64; 2]]>,
) {
    let state = control.state;
    let len = w.len();
    let restart = column.len();
    if control.has_stopped() {
        return;
    }
    let count = if stage == Stage::Iteration { state.get(COLUMNS) as usize + 1 } else { 0 };
    let pieces = dots.len() / restart;
    for k in (t.local_index()..count).step_by(t.block_size()) {
        column.set(k, dots[k * pieces..][..pieces].iter().sum());
        rotations.set(k, cycle.rotations.get(k));
    }
    t.sync_block();
    let mut sums = at(total, 0, Sums::ZERO);
    for (i, u) in u.each(t) {
        *u = at(scales, i, T::ONE) * w[i] - combination(basis, len, i, count, |k| column.get(k));
        sums.add(T::ZERO, T::ZERO, *u);
    }
    let Some(length) = reduction.reduce(sums, Sums::plus).map(Sums::norm) else {
        return;
    };
    if share == Share::OneRank {
        return;
    }
    state.set(LENGTH, length);
    if stage != Stage::Iteration {
        state.set(COLUMNS, 0.0);
        cycle.weights.set(0, length);
        control.judge(stage, length);
        return;
    }
    let stored = cycle.triangle.slice((count - 1) * restart, count);
    match pass {
        Pass::Only => {}
        Pass::First => return (0..count).for_each(|k| stored.set(k, column.get(k))),
        Pass::Second => (0..count).for_each(|k| column.set(k, column.get(k) + stored.get(k))),
    }
    let mut upper = column.get(0);
    let mut largest = column.get(0).abs();
    for k in 0..count - 1 {
        let [cosine, sine] = rotations.get(k);
        let lower = column.get(k + 1);
        stored.set(k, cosine * upper + sine * lower);
        upper = cosine * lower - sine * upper;
        largest = largest.max(lower.abs());
    }
    let rounding = NEGLIGIBLE * T::EPSILON.to_f64();
    state.set(ROUNDING, rounding);
    close_column(control, cycle, stored, [upper, length], rounding * largest);
}

/// Rotates the last two entries of the newest column into one, and judges the residual that is
/// left.
#[inline(always)]
fn close_column(
    control: Control<'_>,
    cycle: Cycle<'_>,
    column: Cells<f64>,
    [upper, length]: [f64; 2],
    negligible: f64,
) {
    let state = control.state;
    let last = column.len() - 1;
    let pivot = upper.hypot(length);
    if pivot <= negligible && pivot.is_finite() {
        // The matrix is singular on this space, so the column is of no use.
        return control.restart(Restart::InDoubt);
    }
    let (cosine, sine) = (upper / pivot, length / pivot);
    let weight = cycle.weights.get(last);
    column.set(last, pivot);
    cycle.rotations.set(last, [cosine, sine]);
    cycle.weights.set_chunk(last, [cosine * weight, -sine * weight]);
    state.set(COLUMNS, column.len() as f64);
    state.set(ITERATIONS, state.get(ITERATIONS) + 1.0);
    let goes_on = control.judge(Stage::Iteration, (sine * weight).abs());
    let has_failed = state.get(REASON) == f64::from(Reason::DivergedNanOrInf as u8);
    if length <= negligible && !has_failed {
        // What is left of the vector is noise, and so is the estimate that it gave.
        control.restart(Restart::SpaceEnded);
    } else if goes_on && column.len() == cycle.rotations.len() {
        control.restart(Restart::BasisFull);
    }
}

/// Element `i` of the weighted sum of the first `count` basis vectors.
#[inline(always)]
fn combination<T: Real>(
    basis: &[T],
    len: usize,
    i: usize,
    count: usize,
    weight: impl Fn(usize) -> f64,
) -> T {
    const BATCH: usize = 8;
    let basis = &basis[..count * len];
    let mut sum = T::ZERO;
    for first in (0..count).step_by(BATCH) {
        let mut elements = [T::ZERO; BATCH];
        unroll!(BATCH, |k| elements[k] = at(basis, (first + k) * len + i, T::ZERO));
        unroll!(BATCH, |k| if first + k < count {
            sum += T::from_f64(weight(first + k)) * elements[k];
        });
    }
    sum
}

/// Normalises `u` where it is, and adds it to the basis.
#[kernel(instances(T = [f32, f64]))]
fn gmres_normalise<T: Real>(
    t: Thread,
    state: &[f64],
    running: &u32,
    u: Disjoint<T>,
    basis: Cells<T>,
) {
    if *running != 0 {
        let start = state[COLUMNS] as usize * u.len();
        let factor = state[LENGTH].recip();
        for (i, u) in u.each(t) {
            *u = scaled(*u, factor);
            basis.set(start + i, *u);
        }
    }
}

/// Keeps the preconditioned form of the newest basis vector.
#[kernel(instances(T = [f32, f64]))]
fn gmres_keep<T: Real>(t: Thread, state: &[f64], running: &u32, z: &[T], basis: Cells<T>) {
    if let Some(&element) = z.get(t.global_index()).filter(|_| *running != 0) {
        basis.set(state[COLUMNS] as usize * z.len() + t.global_index(), element);
    }
}

/// Turns the right-hand side into the weights, by back substitution.
#[kernel(max_threads = 32)]
fn gmres_weights(t: Thread, state: &[f64], cycle: Cycle<'_>) {
    let Cycle { triangle, weights, rotations } = cycle;
    for k in (0..state[COLUMNS] as usize).rev() {
        let column = triangle.slice(k * rotations.len(), k + 1);
        let weight = weights.get(k) / column.get(k);
        t.sync_warp();
        for i in (t.local_index()..k + 1).step_by(t.block_size()) {
            weights.set(i, if i == k { weight } else { weights.get(i) - column.get(i) * weight });
        }
        t.sync_warp();
    }
}

#[kernel(instances(T = [f32, f64]))]
fn gmres_update<T: Real>(t: Thread, state: &[f64], weights: &[f64], basis: &[T], x: Cells<T>) {
    for i in groups(t, x.len()).flatten().filter(|&i| i < x.len()) {
        let count = state[COLUMNS] as usize;
        x.set(i, x.get(i) + combination(basis, x.len(), i, count, |k| weights[k]));
    }
}

pub struct Gmres<T: Real> {
    /// The newest basis vector.
    u: Vector<T>,
    /// What the preconditioner gives, and what a first orthogonalisation leaves.
    z: Vector<T>,
    basis: DeviceBuffer<T>,
    /// For the flexible form, the basis after preconditioning.
    preconditioned: DeviceBuffer<T>,
    projection: Projection,
}

/// The small buffers.
struct Projection {
    /// For each basis vector, the parts of its dot product.
    dots: DeviceBuffer<f64>,
    triangle: DeviceBuffer<f64>,
    rotations: DeviceBuffer<[f64; 2]>,
    weights: DeviceBuffer<f64>,
    sums: DeviceScalar<Sums>,
}

impl Projection {
    /// Sets `u` to `w`, scaled unless this is the second pass, less its parts along the basis.
    fn orthogonalise<T: Real>(
        &mut self,
        step: &mut Step<'_, '_, T>,
        (stage, pass): (Stage, Pass),
        basis: &DeviceBuffer<T>,
        w: &Vector<T>,
        u: &mut Vector<T>,
    ) -> Result<()> {
        let Self { dots, triangle, rotations, weights, sums } = self;
        let q = step.q;
        let restart = rotations.len();
        let is_gpu = step.q.device().is_gpu();
        let scales = Arc::clone(&step.system.scales);
        let scales = scales.view(..if pass == Pass::Second { 0 } else { scales.len() });
        if stage == Stage::Iteration {
            let pieces = dots.len() / restart;
            let shape = Launch::new([pieces as u32, restart as u32], if is_gpu { 256 } else { 1 });
            let (state, running) = (&step.controls.scalars.state, &*step.controls.running);
            gmres_dots::<T>(q, shape, state, running, basis, w, scales, dots)?;
            step.combine_rows(dots.as_view_mut(), pieces)?;
        }
        let mut extend = |step: &mut Step<'_, '_, T>,
                          shape: Launch,
                          share,
                          total: View<'_, Sums>,
                          result: &mut DeviceScalar<Sums>,
                          len: usize| {
            let cycle = CycleArgs {
                triangle: &mut *triangle,
                rotations: &mut *rotations,
                weights: &mut *weights,
            };
            let control = step.controls.arguments();
            let (w, u) = (w.view(..len), &mut u.view_mut(..len));
            gmres_extend::<T>(
                q, shape, control, result, cycle, stage, pass, share, total, basis, &*dots, w,
                scales, u, restart, restart,
            )
            .map(drop)
        };
        // A thread takes one element of each basis vector, so this launch can be four times as
        // wide.
        let shape = shape(q.device(), if is_gpu { 4 * w.len() } else { w.len() }, 4);
        let none = q.scratch(0)?;
        if step.system.script.is_none() {
            return extend(step, shape, Share::Whole, none.as_view(), sums, w.len());
        }
        extend(step, shape, Share::OneRank, none.as_view(), sums, w.len())?;
        step.combine(sums)?;
        extend(step, Launch::new(1, 1), Share::Whole, sums.as_view(), &mut q.scratch_scalar()?, 0)
    }
}

impl<T: Real> Gmres<T> {
    pub fn new(q: &Recorder, system: &System<'_, T>) -> Result<Self> {
        let len = system.len;
        let settings = system.settings;
        let restart = settings.restart;
        let pieces = if q.device().is_gpu() { len.div_ceil(2048).clamp(1, 128) } else { 1 };
        let kept = if settings.method == Method::FlexibleGmres { restart } else { 0 };
        Ok(Self {
            u: system.vector(q)?,
            z: system.vector_if(q, system.has_preconditioner() || settings.reorthogonalise)?,
            basis: q.scratch(len.saturating_mul(restart))?,
            preconditioned: q.scratch(len.saturating_mul(kept))?,
            projection: Projection {
                dots: q.scratch(restart * pieces)?,
                triangle: q.scratch(restart * restart)?,
                rotations: q.scratch(restart)?,
                weights: q.scratch(restart + 1)?,
                sums: q.scratch_scalar()?,
            },
        })
    }

    /// Makes the next basis vector of `w`, which is a residual or a product. It changes `w`.
    fn extend(
        &mut self,
        step: &mut Step<'_, '_, T>,
        stage: Stage,
        w: &mut Vector<T>,
    ) -> Result<()> {
        let Self { u, z, basis, projection, .. } = self;
        let settings = step.system.settings;
        let (mut from, mut spare) = (w, z);
        if step.system.has_preconditioner() && !settings.is_from_right() {
            step.precondition(from, spare)?;
            std::mem::swap(&mut from, &mut spare);
        }
        if stage == Stage::Iteration && settings.reorthogonalise {
            projection.orthogonalise(step, (stage, Pass::First), basis, from, spare)?;
            projection.orthogonalise(step, (stage, Pass::Second), basis, spare, u)?;
        } else {
            projection.orthogonalise(step, (stage, Pass::Only), basis, from, u)?;
        }
        let (state, running) = (&step.controls.scalars.state, &*step.controls.running);
        gmres_normalise::<T>(step.q, u.len(), state, running, u, basis).map(drop)
    }
}

impl<T: Real> Iteration<T> for Gmres<T> {
    fn rounds(&self, system: &System<'_, T>) -> usize {
        // The product runs even after the cycle has ended, so spare rounds are dear when it is
        // large.
        system.rounds(if system.len < 1 << 18 { 5 } else { 1 })
    }

    fn start(&mut self, step: &mut Step<'_, '_, T>, stage: Stage, r: &mut Vector<T>) -> Result<()> {
        self.extend(step, stage, r)
    }

    fn iterate(
        &mut self,
        step: &mut Step<'_, '_, T>,
        w: &mut Vector<T>,
        _: &mut Vector<T>,
    ) -> Result<()> {
        let Self { u, z, preconditioned, .. } = self;
        if step.system.settings.is_from_right() {
            step.precondition(u, z)?;
            if !preconditioned.is_empty() {
                gmres_keep::<T>(
                    step.q,
                    z.len(),
                    &step.controls.scalars.state,
                    &*step.controls.running,
                    &*z,
                    preconditioned,
                )?;
            }
            step.system.multiply(step.q, z, w)?;
        } else {
            step.system.multiply(step.q, u, w)?;
        }
        self.extend(step, Stage::Iteration, w)
    }

    fn finish(&mut self, step: &mut Step<'_, '_, T>, x: &mut Vector<T>) -> Result<()> {
        let Self { u, z, basis, preconditioned, projection } = self;
        let Projection { triangle, rotations, weights, .. } = projection;
        let q = step.q;
        let state = &step.controls.scalars.state;
        let lanes = Launch::new(1, if q.device().is_gpu() { 32 } else { 1 });
        gmres_weights(q, lanes, state, CycleArgs { triangle, rotations, weights: &mut *weights })?;
        let shape = shape(q.device(), x.len(), 4);
        let add = |basis: &DeviceBuffer<T>, sum: &mut Vector<T>| {
            gmres_update::<T>(q, shape, state, &*weights, basis, sum).map(drop)
        };
        match step.system.settings {
            settings if settings.method == Method::FlexibleGmres => add(preconditioned, x),
            settings if !settings.is_from_right() => add(basis, x),
            _ => {
                q.fill(u, T::ZERO)?;
                add(basis, u)?;
                step.precondition(u, z)?;
                x.axpy(q, T::ONE, &*z)
            }
        }
    }
}
