//! For systems whose `r`, `w` and `x` fit into shared memory. Each block has a run of rows, and
//! only the matrix, the scales and `p` come from device memory.

use warplend::prelude::*;

use super::grid_sums::{GridSums, shared_len};
use super::iteration::{Problem, Rows, choose_scale, iterate, square};
use crate::Real;
use crate::sparse::krylov::scaling::{Losses, scaled};
use crate::sparse::sweep::{GROUP, at, get};

pub const THREADS: usize = 512;
/// The vectors that are in shared memory.
pub const VECTORS: usize = 3;

struct Run<'k, T: Real> {
    t: Thread<'k>,
    problem: Problem<'k, T>,
    /// The block's first row.
    first: u32,
    len: u32,
    r: Shared<'k, [T]>,
    /// `w` from the product until the step, and `z` otherwise.
    w_or_z: Shared<'k, [T]>,
    x: Shared<'k, [T]>,
    p: Cells<'k, T>,
    solution: Cells<'k, T>,
    /// The last step. `r` and `x` each take it in the next pass that reads them anyway.
    step: T,
}

impl<T: Real> Run<'_, T> {
    /// Calls `body` with the place in the run and the row, for each of this thread's rows.
    #[inline(always)]
    fn each(&self, mut body: impl FnMut(usize, usize)) {
        let mut place = self.t.local_index() as u32;
        while place < self.len {
            body(place as usize, (self.first + place) as usize);
            place += THREADS as u32;
        }
    }

    /// As [`each`](Self::each), with what `load` gives for the row. A group's loads are in flight
    /// together.
    #[inline(always)]
    fn each_with(&self, load: impl Fn(usize) -> T, mut body: impl FnMut(usize, usize, T)) {
        let mut start = self.t.local_index() as u32;
        while start < self.len {
            let place = |k: usize| start + (k * THREADS) as u32;
            let mut loaded = [T::ZERO; GROUP];
            unroll!(GROUP, |k| loaded[k] =
                load((self.first + place(k).min(self.len - 1)) as usize));
            unroll!(GROUP, |k| if place(k) < self.len {
                body(place(k) as usize, (self.first + place(k)) as usize, loaded[k]);
            });
            start = place(GROUP);
        }
    }
}

impl<T: Real> Rows<T> for Run<'_, T> {
    #[inline(always)]
    fn precondition(&mut self) -> [f64; 2] {
        let mut sums = [0.0; 2];
        self.each_with(
            |row| at(self.problem.scales, row, T::ONE),
            #[inline(always)]
            |place, _, scale| {
                let r = self.r.get(place) - self.step * self.w_or_z.get(place);
                let z = scale * r;
                self.r.set(place, r);
                self.w_or_z.set(place, z);
                sums = [sums[0] + r.to_f64() * z.to_f64(), sums[1] + square(z)];
            },
        );
        sums
    }

    #[inline(always)]
    fn turn(&mut self, carry: T) {
        self.each_with(
            |row| get(self.p, row),
            #[inline(always)]
            |place, row, p| {
                self.x.set(place, self.x.get(place) + self.step * p);
                self.p.set(row, self.w_or_z.get(place) + carry * p);
            },
        );
    }

    #[inline(always)]
    fn multiply(&mut self) -> f64 {
        self.t.sync_grid();
        // Clamping keeps the loads free of branches, behind which each would wait for its own
        // index.
        let direction = |column: usize| {
            let p = self.p.get(column.min(self.p.len() - 1));
            if column < self.p.len() { p } else { T::ZERO }
        };
        let mut curvature = 0.0;
        self.each(
            #[inline(always)]
            |place, row| {
                if place + THREADS < self.len as usize {
                    self.problem.a.prefetch(row, THREADS);
                }
                let p = get(self.p, row);
                let w = self.problem.a.streamed_row_times(row, direction);
                self.w_or_z.set(place, w);
                curvature += p.to_f64() * w.to_f64();
            },
        );
        curvature
    }

    #[inline(always)]
    fn advance(&mut self, step: T) {
        self.step = step;
    }

    #[inline(always)]
    fn turn_to_solution(&mut self) {
        self.each(|place, row| self.p.set(row, self.x.get(place)));
    }

    #[inline(always)]
    fn residual_square(&self, Problem { scales, b, .. }: Problem<'_, T>, scale: f64) -> f64 {
        let mut sum = 0.0;
        self.each(|place, row| {
            sum +=
                square(at(scales, row, T::ONE) * (scaled(b[row], scale) - self.w_or_z.get(place)));
        });
        sum
    }

    #[inline(always)]
    fn store_solution(&self, scale: f64) -> Losses {
        let mut losses = Losses::NONE;
        self.each(|place, row| self.solution.set(row, losses.unscale(self.x.get(place), scale)));
        losses
    }
}

/// `vectors` has room for [`VECTORS`] runs, and the blocks' runs cover the rows.
// Optimised, it is up to a tenth slower on an H100.
#[kernel(instances(T = [f32, f64]), cooperative, block = 512, min_blocks = 1, optimise = false)]
pub fn cg_in_shared<T: Real>(
    t: Thread,
    problem: Problem<'_, T>,
    x: Cells<T>,
    p: Cells<T>,
    posts: Cells<u64>,
    state: Cells<f64>,
    shared: Shared<[f64; shared_len(THREADS)]>,
    vectors: Shared<[T]>,
) {
    let Problem { a, scales, b, first_guess, .. } = problem;
    let room = vectors.len() as u32 / VECTORS as u32;
    let first = t.block_index() as u32 * room;
    let len = room.min(b.len() as u32 - first);
    let vector = |k: u32| vectors.slice((k * room) as usize, len as usize);
    let mut run = Run {
        t,
        problem,
        first,
        len,
        r: vector(0),
        w_or_z: vector(1),
        x: vector(2),
        p,
        solution: x,
        step: T::ZERO,
    };
    let mut sizes = [0.0; 2];
    run.each(
        #[inline(always)]
        |place, row| {
            let r = b[row];
            let guess = if first_guess { x.get(row) } else { T::ZERO };
            sizes[0] += (at(scales, row, T::ONE).to_f64() * r.to_f64()).abs();
            sizes[1] += guess.to_f64().abs();
            run.r.set(place, r);
            run.w_or_z.set(place, T::ZERO);
            run.x.set(place, guess);
            p.set(row, T::ZERO);
        },
    );
    let mut grid = GridSums::<THREADS>::new(t, posts, shared.as_slice());
    let scale = choose_scale(problem, &mut grid, sizes);
    let mut scaled_b_square = 0.0;
    if first_guess || scale != 1.0 {
        run.each(
            #[inline(always)]
            |place, row| {
                let mut r = scaled(run.r.get(place), scale);
                if first_guess {
                    scaled_b_square += square(at(scales, row, T::ONE) * r);
                    r -= a.row_times(row, |column| scaled(get(x, column), scale));
                }
                run.r.set(place, r);
                run.x.set(place, scaled(run.x.get(place), scale));
            },
        );
    }
    iterate(t, problem, &mut run, grid, scale, scaled_b_square, state);
}
