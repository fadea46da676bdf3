//! Conjugate gradients in one cooperative kernel, for systems with a thread to each row.
//!
//! A row's unknowns stay in registers. An iteration takes two grid barriers: each thread publishes
//! its `z` and old `p`, from which its neighbours form the new `p` themselves.

use warplend::Result;
use warplend::prelude::*;

use super::cg::{judge_curvature, judge_preconditioner};
use super::control::{HISTORY, REASON, Rules, Scalars};
use super::sliced::{Sliced, SlicedMatrix};
use super::sweep::{MOST_BLOCKS, add, at, get, put};
use crate::{Real, Vector};

const THREADS: usize = 256;

/// On the CPU it would be slow, so there it takes only systems small enough to test it with.
pub fn fits(device: &Device, len: usize) -> bool {
    let blocks = if device.is_gpu() {
        (2 * device.info().multiprocessors as usize).min(MOST_BLOCKS / 2) * THREADS
    } else {
        16
    };
    (1..=blocks).contains(&len)
}

/// Gives every thread the launch's totals. Calls alternate between the halves of `partials`.
#[inline(always)]
fn grid_sum(t: Thread, sums: [f64; 2], partials: Cells<[f64; 2]>, half: usize) -> [f64; 2] {
    let (own, partials) =
        (t.block_reduce(sums, add), partials.slice(half * t.block_count(), t.block_count()));
    if t.local_index() == 0 {
        partials.set(t.block_index(), own);
    }
    t.sync_grid();
    let (mut totals, mut block) = ([0.0; 2], t.lane());
    while block < partials.len() {
        totals = add(add(totals, partials.get(block)), get(partials, block + 32));
        block += 64;
    }
    t.warp_reduce(totals, add)
}

#[kernel(instances(T = [f32, f64]), cooperative, block = 256, min_blocks = 2)]
fn resident_cg<T: Real>(
    t: Thread,
    a: Sliced<'_, T>,
    scales: &[T],
    b: &[T],
    rules: Rules,
    first_guess: bool,
    x: Cells<T>,
    pairs: Cells<T>,
    partials: Cells<[f64; 2]>,
    state: Cells<f64>,
) {
    let (row, len) = (t.global_index(), b.len());
    let (scale, mut r, mut p, mut own_x) =
        (at(scales, row, T::ONE), at(b, row, T::ZERO), T::ZERO, T::ZERO);
    let mut reference = 0.0;
    if first_guess {
        let scaled_b = (scale * r).to_f64();
        own_x = get(x, row);
        r -= if row < len { a.row_times(row, |column| get(x, column)) } else { T::ZERO };
        reference = grid_sum(t, [scaled_b * scaled_b, 0.0], partials, 1)[0].sqrt();
    }
    let (mut iterations, mut old_r_dot_z, mut old_curvature) = (0, 0.0, 0.0);
    let (reason, residual, recorded) = loop {
        let z = scale * r;
        if row < len {
            pairs.set_chunk(2 * row, [z, p]);
        }
        let [r_dot_z, square] =
            grid_sum(t, [r.to_f64() * z.to_f64(), z.to_f64() * z.to_f64()], partials, 0);
        let (residual, recorded) = (square.sqrt(), iterations + 1);
        reference = if reference == 0.0 { residual } else { reference };
        if row == 0 {
            put(state, HISTORY + iterations, residual);
        }
        if let Some(reason) = rules.test(residual, reference, iterations) {
            break (reason, residual, recorded);
        }
        iterations += 1;
        if let Some(reason) = judge_preconditioner(r_dot_z, old_r_dot_z) {
            break (reason, residual, recorded);
        }
        let carry = T::from_f64(if iterations == 1 { 0.0 } else { r_dot_z / old_r_dot_z });
        // Reading this row's own pair for padding keeps the loads free of branches.
        let direction = |column: usize| {
            let [z, p] = pairs.get_chunk(2 * if column < len { column } else { row });
            if column < len { z + carry * p } else { T::ZERO }
        };
        let w = if row < len { a.row_times(row, direction) } else { T::ZERO };
        p = z + carry * p;
        let [curvature, _] = grid_sum(t, [(p * w).to_f64(), 0.0], partials, 1);
        if let Some(reason) = judge_curvature(curvature, old_curvature) {
            break (reason, residual, recorded);
        }
        let step = T::from_f64(r_dot_z / curvature);
        (own_x, r, old_r_dot_z, old_curvature) =
            (own_x + step * p, r - step * w, r_dot_z, curvature);
    };
    put(x, row, own_x);
    if row == 0 {
        state.set_chunk(
            REASON,
            [f64::from(reason as u8), iterations as f64, residual, reference, recorded as f64],
        );
    }
}

#[expect(clippy::too_many_arguments)]
pub fn launch<'h, T: Real>(
    queue: &impl Queue<'h>,
    a: &SlicedMatrix<T>,
    scales: &DeviceBuffer<T>,
    scalars: &mut Scalars,
    pairs: &mut DeviceBuffer<T>,
    b: &Vector<T>,
    x: &mut Vector<T>,
    first_guess: bool,
) -> Result<()> {
    let (pairs, partials, state, rules) = (
        write_only(pairs),
        write_only(&mut scalars.partials),
        write_only(&mut scalars.state),
        scalars.rules,
    );
    match first_guess {
        true => resident_cg::<T>(
            queue,
            b.len(),
            a.arguments(),
            scales,
            b,
            rules,
            true,
            x,
            pairs,
            partials,
            state,
        )
        .map(drop),
        false => resident_cg::<T>(
            queue,
            b.len(),
            a.arguments(),
            scales,
            b,
            rules,
            false,
            write_only(x),
            pairs,
            partials,
            state,
        )
        .map(drop),
    }
}
