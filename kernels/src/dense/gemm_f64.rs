//! The product of `f64` matrices, without tensor cores.
//!
//! A block makes a tile of 64 x 64, and each thread 8 x 4 of it in registers. While one slab of the
//! operands is multiplied from shared memory, the next is on its way through registers.

use warplend::prelude::*;
use warplend::{Result, View, ViewMut};

use super::Dimensions;

const SIDE: usize = 64;
const DEPTH: usize = 8;
const THREADS: usize = 128;
/// Padding spreads the transposed stores over the banks.
const PITCH: usize = SIDE + 2;
/// The slab of the left matrix, transposed, and then that of the right.
const SLAB: usize = DEPTH * (PITCH + SIDE);
/// The elements of each operand that a thread carries.
const CARRIED: usize = SIDE * DEPTH / THREADS;
/// The rows between those elements, in the left and in the right matrix.
const ROW_STEP: usize = THREADS / DEPTH;
const LEVEL_STEP: usize = THREADS / SIDE;

type Slab<'k> = Shared<'k, [f64]>;
type Sums = [[f64; 4]; 8];

/// A thread's share of a slab.
#[derive(Clone, Copy)]
struct Carried {
    left: [f64; CARRIED],
    right: [f64; CARRIED],
}

impl Carried {
    /// The slab that starts `start` into the sum, for the tile at `corner`. Past `k`, both factors
    /// are zero. Columns past `n` hold anything, since their sums are not stored.
    #[inline(always)]
    fn fetch(
        t: Thread,
        size: Dimensions,
        [a, b]: [&[f64]; 2],
        corner: [usize; 2],
        start: usize,
    ) -> Self {
        let Dimensions { n, k, .. } = size;
        let index = t.local_index();
        let depth = start + index % DEPTH;
        let in_a = (corner[0] + index / DEPTH) * k + depth;
        let in_b = (start + index / SIDE) * n + corner[1] + index % SIDE;
        let mut carried = Self { left: [0.0; CARRIED], right: [0.0; CARRIED] };
        unroll!(CARRIED, |i| {
            if depth < k {
                carried.left[i] = a.get(in_a + i * ROW_STEP * k).copied().unwrap_or(0.0);
            }
            carried.right[i] = b.get(in_b + i * LEVEL_STEP * n).copied().unwrap_or(0.0);
        });
        carried
    }

    #[inline(always)]
    fn stash(self, t: Thread, slab: Slab) {
        let index = t.local_index();
        unroll!(CARRIED, |i| {
            slab.set(index % DEPTH * PITCH + index / DEPTH + i * ROW_STEP, self.left[i]);
            slab.set(DEPTH * PITCH + index + i * THREADS, self.right[i]);
        });
    }
}

/// Where in the tile a thread's sum `[i][j]` belongs. A warp has a quarter of the tile. Its lanes'
/// rows and columns alternate in pairs, so that they read neighbouring 16 bytes of a slab.
#[inline(always)]
fn place(t: Thread, i: usize, j: usize) -> [usize; 2] {
    let row = t.warp_index() / 2 * 32 + t.lane() / 8 * 2;
    let column = t.warp_index() % 2 * 32 + t.lane() % 8 * 2;
    [row + i / 2 * 8 + i % 2, column + j / 2 * 16 + j % 2]
}

#[inline(always)]
fn multiply(t: Thread, slab: Slab, sums: &mut Sums) {
    unroll!(DEPTH, |depth| {
        let mut left = [[0.0f64; 2]; 4];
        let mut right = [[0.0f64; 2]; 2];
        unroll!(4, |i| left[i] = slab.get_chunk(depth * PITCH + place(t, 2 * i, 0)[0]));
        unroll!(2, |j| right[j] =
            slab.get_chunk(DEPTH * PITCH + depth * SIDE + place(t, 0, 2 * j)[1]));
        unroll!(8, |i| unroll!(4, |j| {
            sums[i][j] = left[i / 2][i % 2].mul_add(right[j / 2][j % 2], sums[i][j]);
        }));
    });
}

#[kernel(block = 128, min_blocks = 2)]
fn gemm_f64(
    t: Thread,
    size: Dimensions,
    a: &[f64],
    b: &[f64],
    c: Cells<f64>,
    slabs: Shared<[f64; 2 * SLAB]>,
) {
    let Dimensions { m, n, k } = size;
    let across = n.div_ceil(SIDE).max(1);
    let corner = [t.block_index() / across * SIDE, t.block_index() % across * SIDE];
    let mut sums = [[0.0; 4]; 8];
    let mut carried = Carried::fetch(t, size, [a, b], corner, 0);
    for step in 0..k.div_ceil(DEPTH) {
        // Slow threads may still read the other slab. This one they left before the last barrier.
        let slab = slabs.slice(step % 2 * SLAB, SLAB);
        carried.stash(t, slab);
        t.sync_block();
        carried = Carried::fetch(t, size, [a, b], corner, (step + 1) * DEPTH);
        multiply(t, slab, &mut sums);
    }
    unroll!(8, |i| unroll!(4, |j| {
        let [row, column] = place(t, i, j);
        if corner[0] + row < m && corner[1] + column < n {
            c.set((corner[0] + row) * n + corner[1] + column, sums[i][j]);
        }
    }));
}

/// The caller has checked the lengths.
pub(super) fn launch<'h>(
    queue: &impl Queue<'h>,
    size: Dimensions,
    a: View<'_, f64>,
    b: View<'_, f64>,
    mut c: ViewMut<'_, f64>,
) -> Result<()> {
    let threads = size.m.div_ceil(SIDE) * size.n.div_ceil(SIDE) * THREADS;
    gemm_f64(queue, threads, size, a, b, write_only(&mut c)).map(drop)
}
