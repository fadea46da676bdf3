//! Restarted GMRES: a graph with a loop over cycles, and one over a cycle's iterations.

use warplend::prelude::*;
use warplend::{GridReduction, Recorder, Result};

use super::Reason;
use super::control::{Control, ITERATIONS, OWN, REFERENCE, Scalars};
use super::solver::{System, rounds_of};
use super::sweep::{GROUP, at, gather, groups, put, shape};
use crate::{Real, Vector};

/// The basis vectors of this cycle that have their column of the Hessenberg matrix.
const COLUMNS: usize = OWN;
/// The length of the newest basis vector, before it is normalised.
const LENGTH: usize = OWN + 1;
/// As PETSc's, below which the Krylov space has ended.
const NEGLIGIBLE: f64 = 1e-30;

/// The small dense problem of a cycle.
#[derive(Clone, Copy, Arguments)]
struct Cycle<'k> {
    /// Whether it goes on.
    is_open: Cells<'k, u32>,
    /// The rotated Hessenberg matrix, column by column.
    triangle: Cells<'k, f64>,
    /// The cosine and sine of each rotation.
    rotations: Cells<'k, [f64; 2]>,
    /// The rotated right-hand side, and in the end the basis vectors' weights.
    weights: Cells<'k, f64>,
}

#[derive(Clone, Copy, PartialEq, Value)]
enum Stage {
    Reference,
    Restart,
    Iteration,
}

/// Block `[piece, k]` takes the dot product of basis vector `k` with a piece of `scales * w`.
#[kernel(instances(T = [f32, f64]), max_threads = 256)]
fn gmres_dots<T: Real>(
    t: Thread,
    state: &[f64],
    is_open: &u32,
    basis: &[T],
    w: &[T],
    scales: &[T],
    dots: Cells<f64>,
) {
    let (len, piece, k, pieces) =
        (w.len(), t.block_idx().x as usize, t.block_idx().y as usize, t.grid_dim().x as usize);
    if *is_open == 0 || k > state[COLUMNS] as usize {
        return;
    }
    let end = len.min((piece + 1) * len.div_ceil(pieces));
    let (v, size, mut sum) = (&basis[k * len..][..end], t.block_size(), 0.0);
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
    reduction: GridReduction<f64>,
    cycle: Cycle<'_>,
    stage: Stage,
    basis: &[T],
    dots: &[f64],
    w: &[T],
    scales: &[T],
    u: Disjoint<T>,
    column: Shared<[f64]>,
    rotations: Shared<[[f64; 2]]>,
) {
    let (state, len, restart) = (control.state, w.len(), column.len());
    if stage == Stage::Iteration && cycle.is_open.get(0) == 0 {
        return;
    }
    let count = if stage == Stage::Iteration { state.get(COLUMNS) as usize + 1 } else { 0 };
    let pieces = dots.len() / restart;
    for k in (t.local_index()..count).step_by(t.block_size()) {
        column.set(k, dots[k * pieces..][..pieces].iter().sum());
        rotations.set(k, cycle.rotations.get(k));
    }
    t.sync_block();
    let mut square = 0.0;
    for (i, u) in u.each(t) {
        *u = at(scales, i, T::ONE) * w[i] - combination(basis, len, i, count, |k| column.get(k));
        square += u.to_f64() * u.to_f64();
    }
    let Some(length) = reduction.reduce(square, |a, b| a + b).map(f64::sqrt) else {
        return;
    };
    state.set(LENGTH, length);
    let reason = match stage {
        Stage::Reference => return state.set(REFERENCE, length),
        Stage::Restart => {
            state.set(COLUMNS, 0.0);
            cycle.weights.set(0, length);
            control.judge(length)
        }
        Stage::Iteration => {
            let (last, mut upper) = (count - 1, column.get(0));
            for k in 0..last {
                let ([cosine, sine], lower) = (rotations.get(k), column.get(k + 1));
                cycle.triangle.set(last * restart + k, cosine * upper + sine * lower);
                upper = cosine * lower - sine * upper;
            }
            let (pivot, weight) =
                ((upper * upper + length * length).sqrt(), cycle.weights.get(last));
            if pivot == 0.0 {
                Some(Reason::DivergedBreakdown)
            } else {
                let (cosine, sine) = (upper / pivot, length / pivot);
                cycle.triangle.set(last * restart + last, pivot);
                cycle.rotations.set(last, [cosine, sine]);
                cycle.weights.set_chunk(last, [cosine * weight, -sine * weight]);
                state.set(COLUMNS, count as f64);
                state.set(ITERATIONS, state.get(ITERATIONS) + 1.0);
                control
                    .judge((sine * weight).abs())
                    .or((length < NEGLIGIBLE.min(length / weight.abs()))
                        .then_some(Reason::DivergedBreakdown))
            }
        }
    };
    control.stop(reason);
    cycle.is_open.set(0, u32::from(reason.is_none() && count < restart));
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
    let (basis, mut sum) = (&basis[..count * len], T::ZERO);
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
    is_open: &u32,
    u: Disjoint<T>,
    basis: Cells<T>,
) {
    if *is_open != 0 {
        let (start, factor) = (state[COLUMNS] as usize * u.len(), T::from_f64(1.0 / state[LENGTH]));
        for (i, u) in u.each(t) {
            *u *= factor;
            basis.set(start + i, *u);
        }
    }
}

/// Turns the right-hand side into the weights, by back substitution.
#[kernel(max_threads = 32)]
fn gmres_weights(t: Thread, state: &[f64], cycle: Cycle<'_>) {
    let Cycle { triangle, weights, rotations, .. } = cycle;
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
        put(
            x,
            i,
            x.get(i) + combination(basis, x.len(), i, state[COLUMNS] as usize, |k| weights[k]),
        );
    }
}

pub fn record<T: Real>(
    q: &Recorder,
    system: &System<'_, T>,
    scalars: &mut Scalars,
    running: &mut DeviceScalar<u32>,
    b: &mut Vector<T>,
    x: &mut Vector<T>,
) -> Result<()> {
    let (len, restart, scales, is_gpu) =
        (x.len(), system.settings.restart, system.scales, q.device().is_gpu());
    // A thread takes one element of each basis vector, so this launch can be four times as wide.
    let (sweep, wide) =
        (shape(q.device(), len, 4), shape(q.device(), if is_gpu { 4 * len } else { len }, 4));
    let pieces = if is_gpu { len.div_ceil(2048).clamp(1, 128) } else { 1 };
    let (mut u, mut w) = (Vector::zeros(q, len)?, Vector::zeros(q, len)?);
    let mut z = Vector::zeros(q, if system.preconditioner.is_some() { len } else { 0 })?;
    let (mut basis, mut dots) =
        (q.scratch::<T>(len.saturating_mul(restart))?, q.zeros(restart * pieces)?);
    let (mut is_open, mut triangle, mut rotations, mut weights) =
        (q.scalar(0)?, q.zeros(restart * restart)?, q.zeros(restart)?, q.zeros(restart + 1)?);
    let mut square = q.scratch_scalar()?;
    gmres_normalise::<T>(q, 1, &scalars.state, &is_open, &mut u, write_only(&mut basis))?;

    macro_rules! cycle {
        ($is_open:expr) => {
            CycleArgs {
                is_open: $is_open,
                triangle: &mut triangle,
                rotations: &mut rotations,
                weights: &mut weights,
            }
        };
    }
    macro_rules! extend {
        ($running:expr, $is_open:expr, $stage:expr, $from:expr) => {{
            let preconditioned = match system.preconditioner {
                Some(preconditioner) => preconditioner(q, $from, &mut z).map(|()| &z)?,
                None => $from,
            };
            if $stage == Stage::Iteration {
                let shape =
                    Launch::new([pieces as u32, restart as u32], if is_gpu { 256 } else { 1 });
                gmres_dots::<T>(
                    q,
                    shape,
                    &scalars.state,
                    &*$is_open,
                    &basis,
                    preconditioned,
                    scales,
                    &mut dots,
                )?;
            }
            gmres_extend::<T>(
                q,
                wide,
                scalars.with($running),
                &mut square,
                cycle!(&mut *$is_open),
                $stage,
                &basis,
                &dots,
                preconditioned,
                scales,
                &mut u,
                restart,
                restart,
            )?;
            gmres_normalise::<T>(q, len, &scalars.state, &*$is_open, &mut u, &mut basis).map(drop)
        }};
    }
    if system.settings.first_guess {
        extend!(running, &mut is_open, Stage::Reference, &*b)?;
    }
    q.repeat_while(running, |q, running| {
        (system.operator)(q, x, &mut w)?;
        w.aypx(q, -T::ONE, b)?;
        extend!(running, &mut is_open, Stage::Restart, &w)?;
        q.repeat_while(&mut is_open, |q, is_open| {
            (0..rounds_of(system, if len < 1 << 18 { 5 } else { 1 })).try_for_each(|_| {
                (system.operator)(q, &u, &mut w)?;
                extend!(running, is_open, Stage::Iteration, &w)
            })
        })?;
        gmres_weights(
            q,
            Launch::new(1, if is_gpu { 32 } else { 1 }),
            &scalars.state,
            cycle!(&mut is_open),
        )?;
        gmres_update::<T>(q, sweep, &scalars.state, &weights, &basis, x).map(drop)
    })
}
