//! The method itself, wherever a thread keeps its rows.

use warplend::prelude::*;

use super::grid_sums::GridSums;
use crate::Real;
use crate::sparse::krylov::Reason;
use crate::sparse::krylov::cg::{judge_curvature, judge_preconditioner};
use crate::sparse::krylov::control::{HISTORY, LOSSES, REASON, Rules, allowed_drift};
use crate::sparse::krylov::scaling::{Losses, scale_for};
use crate::sparse::matrix::sliced::Sliced;
use crate::sparse::sweep::put;

/// A look at the token crosses the bus, which takes as long as a small iteration.
const ITERATIONS_PER_POLL: usize = 8;
/// After a panic the threads that fetch the sums end, and the others must not iterate without them.
const ITERATIONS_PER_SPIN: usize = 64;

#[derive(Clone, Copy, Arguments)]
pub struct Problem<'k, T: Real> {
    pub a: Sliced<'k, T>,
    /// The factors that make `z` of `r`. Empty stands for ones.
    pub scales: &'k [T],
    pub b: &'k [T],
    pub rules: &'k Rules,
    pub first_guess: bool,
}

/// A thread's part of the vectors. Each sum is over its own rows.
pub trait Rows<T: Real> {
    /// Forms `z`, and gives `r . z` and `z . z`.
    fn precondition(&mut self) -> [f64; 2];
    /// Sets `p = z + carry p`, and sends it on its way to other threads.
    fn turn(&mut self, carry: T);
    /// Sets `w = A p`, and gives `p . w`.
    fn multiply(&mut self) -> f64;
    /// Adds `step p` to `x`, and takes `step w` from `r`, by the end of the next `turn`.
    fn advance(&mut self, step: T);
    /// Sets `p = x`, as `turn` would. It ends the method.
    fn turn_to_solution(&mut self);
    /// The square of `scales * (b - w)`, where `b` has the factor `scale`.
    fn residual_square(&self, problem: Problem<'_, T>, scale: f64) -> f64;
    /// Writes `x` out, without its `scale`.
    fn store_solution(&self, scale: f64) -> Losses;
}

/// The square of `z`, or more if that would underflow. So no residual seems smaller than it is.
#[inline(always)]
pub fn square<T: Real>(z: T) -> f64 {
    let square = z.to_f64() * z.to_f64();
    if square < f64::MIN_POSITIVE && z != T::ZERO { f64::MIN_POSITIVE } else { square }
}

/// The factor of `b` and `x`, from this thread's sums of `|scales * b|` and of the first guess's
/// `|x|`.
#[inline(always)]
pub fn choose_scale<T: Real, const THREADS: usize>(
    problem: Problem<'_, T>,
    grid: &mut GridSums<'_, THREADS>,
    sizes: [f64; 2],
) -> f64 {
    let [b, guess] = grid.sum(sizes);
    scale_for::<T>(problem.b.len(), b, guess)
}

/// Iterates until a rule says stop, and reports into `state`. With a first guess, `scaled_b_square`
/// is this thread's part of the square of the reference norm.
#[inline(always)]
pub fn iterate<T: Real, const THREADS: usize>(
    t: Thread,
    problem: Problem<'_, T>,
    rows: &mut impl Rows<T>,
    mut grid: GridSums<'_, THREADS>,
    scale: f64,
    scaled_b_square: f64,
    state: Cells<f64>,
) {
    let is_leader = t.global_index() == 0;
    let mut reference =
        if problem.first_guess { grid.sum([scaled_b_square])[0].sqrt() } else { 0.0 };
    let mut iterations = 0usize;
    let (mut old_r_dot_z, mut old_curvature) = (0.0, 0.0);
    let (mut reason, residual, recorded) = loop {
        let mut terms = rows.precondition();
        if is_leader && iterations.is_multiple_of(ITERATIONS_PER_POLL) && t.is_cancelled() {
            // The sum takes it to every thread, so all stop in the same iteration.
            terms[1] = f64::NAN;
        }
        if (iterations + 1).is_multiple_of(ITERATIONS_PER_SPIN) {
            t.spin();
        }
        let [r_dot_z, square] = grid.sum(terms);
        // The tests run while `p` travels.
        rows.turn(T::from_f64(if iterations == 0 { 0.0 } else { r_dot_z / old_r_dot_z }));
        let residual = square.sqrt();
        let recorded = iterations + 1;
        reference = if reference == 0.0 { residual } else { reference };
        if is_leader {
            put(state, HISTORY + iterations, residual / scale);
        }
        if let Some(reason) = problem.rules.test(residual, reference, scale, iterations) {
            break (reason, residual, recorded);
        }
        iterations += 1;
        if let Some(reason) = judge_preconditioner(r_dot_z, old_r_dot_z) {
            break (reason, residual, recorded);
        }
        // Each term depends on its thread's loads, so after this sum `p` may be overwritten.
        let [curvature] = grid.sum([rows.multiply()]);
        if let Some(reason) = judge_curvature(curvature, old_curvature) {
            break (reason, residual, recorded);
        }
        rows.advance(T::from_f64(r_dot_z / curvature));
        (old_r_dot_z, old_curvature) = (r_dot_z, curvature);
    };
    if reason.is_converged() && iterations > 0 {
        rows.turn_to_solution();
        rows.multiply();
        let computed = grid.sum([rows.residual_square(problem, scale)])[0].sqrt();
        let is_near = computed < residual + allowed_drift::<T>() * reference;
        reason = if is_near { reason } else { Reason::DivergedBreakdown };
    }
    let losses = rows.store_solution(scale);
    let losses = if scale == 1.0 { [0.0; 2] } else { grid.sum(losses.0) };
    if is_leader {
        state.set_chunk(LOSSES, losses);
        let reason = f64::from(reason as u8);
        state.set_chunk(REASON, [reason, iterations as f64, residual / scale, recorded as f64]);
    }
}
