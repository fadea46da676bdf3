//! For systems with a thread to each row. Neighbours wait for each other's `p`, and not for the
//! grid.

use warplend::prelude::*;

use super::grid_sums::{GridSums, shared_len};
use super::iteration::{Problem, Rows, choose_scale, iterate, square};
use super::tagged::Tagged;
use crate::Real;
use crate::sparse::krylov::scaling::{Losses, scaled};
use crate::sparse::matrix::layout::BATCH;
use crate::sparse::matrix::sliced::{Head, Sliced};
use crate::sparse::sweep::{at, get, put};

pub const THREADS: usize = 256;

struct Row<'k, T: Real> {
    t: Thread<'k>,
    a: Sliced<'k, T>,
    head: Head<T>,
    /// All of `p`, tagged with the number of turns.
    directions: Tagged<'k>,
    turns: u32,
    scale: T,
    r: T,
    p: T,
    w: T,
    x: T,
    solution: Cells<'k, T>,
}

impl<T: Real> Row<'_, T> {
    #[inline(always)]
    fn publish(&mut self, p: T) {
        self.p = p;
        self.turns = self.turns.wrapping_add(1);
        if self.t.global_index() < self.directions.len() {
            self.directions.write(self.t.global_index(), self.turns, p.to_f64());
        }
    }
}

impl<T: Real> Rows<T> for Row<'_, T> {
    #[inline(always)]
    fn precondition(&mut self) -> [f64; 2] {
        let z = self.scale * self.r;
        [self.r.to_f64() * z.to_f64(), square(z)]
    }

    #[inline(always)]
    fn turn(&mut self, carry: T) {
        self.publish(self.scale * self.r + carry * self.p);
    }

    #[inline(always)]
    fn multiply(&mut self) -> f64 {
        // Lanes past the end repeat the last row, since a warp waits as a whole.
        let len = self.directions.len();
        let row = self.t.global_index().min(len - 1);
        let w = self.a.held_row_times(
            row,
            &self.head,
            #[inline(always)]
            |columns| {
                // Reading this row's own for padding keeps the loads free of branches.
                let is_inside = |k: usize| (columns[k] as usize) < len;
                let mut places = [row; BATCH];
                unroll!(BATCH, |k| if is_inside(k) {
                    places[k] = columns[k] as usize;
                });
                let directions = self.directions.wait_for(self.t, places, self.turns);
                let mut factors = [T::ZERO; BATCH];
                unroll!(BATCH, |k| if is_inside(k) {
                    factors[k] = T::from_f64(directions[k]);
                });
                factors
            },
        );
        self.w = if self.t.global_index() < len { w } else { T::ZERO };
        self.p.to_f64() * self.w.to_f64()
    }

    #[inline(always)]
    fn advance(&mut self, step: T) {
        self.x += step * self.p;
        self.r -= step * self.w;
    }

    #[inline(always)]
    fn turn_to_solution(&mut self) {
        self.publish(self.x);
    }

    #[inline(always)]
    fn residual_square(&self, problem: Problem<'_, T>, scale: f64) -> f64 {
        square(self.scale * (scaled(at(problem.b, self.t.global_index(), T::ZERO), scale) - self.w))
    }

    #[inline(always)]
    fn store_solution(&self, scale: f64) -> Losses {
        let mut losses = Losses::NONE;
        put(self.solution, self.t.global_index(), losses.unscale(self.x, scale));
        losses
    }
}

#[kernel(instances(T = [f32, f64]), cooperative, block = 256, min_blocks = 1)]
pub fn cg_in_registers<T: Real>(
    t: Thread,
    problem: Problem<'_, T>,
    x: Cells<T>,
    directions: Cells<u64>,
    posts: Cells<u64>,
    state: Cells<f64>,
    shared: Shared<[f64; shared_len(THREADS)]>,
) {
    let Problem { a, scales, b, .. } = problem;
    let index = t.global_index();
    let mut row = Row {
        t,
        a,
        head: a.head(index.min(b.len() - 1)),
        directions: Tagged::clear(t, directions),
        turns: 0,
        scale: at(scales, index, T::ONE),
        r: at(b, index, T::ZERO),
        p: T::ZERO,
        w: T::ZERO,
        x: if problem.first_guess { get(x, index) } else { T::ZERO },
        solution: x,
    };
    let mut grid = GridSums::<THREADS>::new(t, posts, shared.as_slice());
    let sizes = [row.scale.to_f64() * row.r.to_f64(), row.x.to_f64()].map(f64::abs);
    let scale = choose_scale(problem, &mut grid, sizes);
    (row.r, row.x) = (scaled(row.r, scale), scaled(row.x, scale));
    let [_, scaled_b_square] = row.precondition();
    if problem.first_guess && index < b.len() {
        row.r -= a.row_times(index, |column| scaled(get(x, column), scale));
    }
    iterate(t, problem, &mut row, grid, scale, scaled_b_square, state);
}
