//! The product of `f32` matrices, without tensor cores.
//!
//! A block makes a tile of 128 x 128, and each thread 16 x 8 of it in registers. While one slab of
//! the operands is multiplied from shared memory, the next is on its way through registers.

use warplend::Result;
use warplend::prelude::*;

use super::check_shape;

/// The shape of a product: an `m x k` matrix times a `k x n` one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Value)]
pub struct Dimensions {
    /// The rows of the left matrix and of the result.
    pub m: usize,
    /// The columns of the right matrix and of the result.
    pub n: usize,
    /// The columns of the left matrix, and the rows of the right.
    pub k: usize,
}

impl Dimensions {
    pub(super) fn check(self, a: usize, b: usize, c: usize) -> Result<()> {
        check_shape("the left matrix", a, [self.m, self.k])?;
        check_shape("the right matrix", b, [self.k, self.n])?;
        check_shape("the result", c, [self.m, self.n])
    }
}

const SIDE: usize = 128;
const DEPTH: usize = 8;
const THREADS: usize = 128;
/// Padding spreads the transposed stores over the banks.
const PITCH: usize = SIDE + 4;
/// The slab of the left matrix, transposed, and then that of the right.
const SLAB: usize = DEPTH * (PITCH + SIDE);
/// The chunks of each operand that a thread carries.
const CARRIED: usize = SIDE * DEPTH / 4 / THREADS;

type Carried = [[[f32; 4]; CARRIED]; 2];

/// The place in the left and in the right slab of a thread's chunk.
#[inline(always)]
fn places(t: Thread, chunk: usize) -> [[usize; 2]; 2] {
    let index = chunk * THREADS + t.local_index();
    [[index / (DEPTH / 4), index % (DEPTH / 4) * 4], [index / (SIDE / 4), index % (SIDE / 4) * 4]]
}

/// The loop over slabs, each of which `fetch` loads in turn.
#[inline(always)]
fn multiply(t: Thread, count: usize, slabs: Shared<[f32; 2 * SLAB]>, [row, column]: [usize; 2], mut fetch: impl FnMut() -> Carried) -> [[f32; 8]; 16] {
    let stash = |half: usize, carried: Carried| {
        unroll!(CARRIED, |chunk| {
            let [[row, depth], [level, column]] = places(t, chunk);
            unroll!(4, |i| slabs.set(half * SLAB + (depth + i) * PITCH + row, carried[0][chunk][i]));
            slabs.set_chunk(half * SLAB + DEPTH * PITCH + level * SIDE + column, carried[1][chunk]);
        });
        t.sync_block();
    };
    let read = |half: usize, depth: usize| {
        let (mut left, mut right) = ([[0.0; 4]; 4], [[0.0; 4]; 2]);
        unroll!(4, |i| left[i] = slabs.get_chunk(half * SLAB + depth * PITCH + row + 16 * i));
        unroll!(2, |j| right[j] = slabs.get_chunk(half * SLAB + DEPTH * PITCH + depth * SIDE + column + 32 * j));
        (left, right)
    };
    let mut sums = [[0.0; 8]; 16];
    stash(0, fetch());
    let mut next = read(0, 0);
    for slab in 0..count as u32 {
        let (half, carried) = (slab as usize % 2, fetch());
        unroll!(DEPTH, |depth| {
            let (left, right) = next;
            if depth + 1 < DEPTH {
                next = read(half, depth + 1);
            } else {
                stash(1 - half, carried);
                next = read(1 - half, 0);
            }
            // Going back and forth lets each product reuse an operand of the one before.
            unroll!(16, |i| unroll!(8, |step| {
                let j = if i % 2 == 0 { step } else { 7 - step };
                sums[i][j] = left[i / 4][i % 4].mul_add(right[j / 4][j % 4], sums[i][j]);
            }));
        });
    }
    sums
}

/// `IS_WHOLE` says that the tiles divide the matrices, and that these are aligned to 16 bytes.
#[kernel(instances(IS_WHOLE = [true, false]), block = 128, min_blocks = 2)]
fn gemm_tiles<const IS_WHOLE: bool>(t: Thread, size: Dimensions, a: &[f32], b: &[f32], c: Cells<f32>, slabs: Shared<[f32; 2 * SLAB]>) {
    let (Dimensions { m, n, k }, tiles_across) = (size, size.n.div_ceil(SIDE).max(1) as u32);
    let (top, left) = ((t.block_idx().x / tiles_across) as usize * SIDE, (t.block_idx().x % tiles_across) as usize * SIDE);
    let corner = [t.warp_index() / 2 * 64 + t.lane() / 8 * 4, t.warp_index() % 2 * 64 + t.lane() % 8 * 4];
    let [[row, depth], [level, column]] = places(t, 0);
    let ([[row_step, _], [level_step, _]], mut start) = ([[THREADS / (DEPTH / 4), 0], [THREADS / (SIDE / 4), 0]], 0);
    let (mut in_a, mut in_b) = ((top + row) * k + depth, level * n + left + column);
    assert!(!IS_WHOLE || (a.as_ptr().addr() | b.as_ptr().addr()).is_multiple_of(16) && a.len() >= 4 && b.len() >= 4);
    let sums = multiply(t, k.div_ceil(DEPTH), slabs, corner, #[inline(always)] || {
        let mut carried = [[[0.0; 4]; CARRIED]; 2];
        unroll!(CARRIED, |chunk| {
            let (in_a, in_b) = (in_a + chunk * row_step * k, in_b + chunk * level_step * n);
            // Clamping stands in for a bounds check, and also covers the fetch past the last slab.
            (carried[0][chunk], carried[1][chunk]) = match IS_WHOLE {
                true => (a.chunk(in_a.min(a.len() - 4) & !3), b.chunk(in_b.min(b.len() - 4) & !3)),
                false => (a[..a.len().min((top + row + chunk * row_step + 1) * k)].chunk(in_a), b.chunk(in_b)),
            };
        });
        (start, in_a, in_b) = (start + DEPTH, in_a + DEPTH, in_b + DEPTH * n);
        carried
    });
    unroll!(16, |i| unroll!(2, |j| {
        let (row, column) = (top + corner[0] + i / 4 * 16 + i % 4, left + corner[1] + 32 * j);
        let values = [sums[i][4 * j], sums[i][4 * j + 1], sums[i][4 * j + 2], sums[i][4 * j + 3]];
        if IS_WHOLE {
            c.set_chunk(row * n + column, values);
        } else {
            unroll!(4, |e| if row < m && column + e < n {
                c.set(row * n + column + e, values[e]);
            });
        }
    }));
}

/// Sets `c` to the product of `a` and `b`.
pub fn gemm<'h>(queue: &impl Queue<'h>, size: Dimensions, a: &impl DeviceSlice<Element = f32>, b: &impl DeviceSlice<Element = f32>, c: &mut impl DeviceSliceMut<Element = f32>) -> Result<()> {
    let (a, b, Dimensions { m, n, k }) = (a.as_view(), b.as_view(), size);
    size.check(a.len(), b.len(), c.as_view().len())?;
    let threads = m.div_ceil(SIDE) * n.div_ceil(SIDE) * THREADS;
    match (m | n).is_multiple_of(SIDE) && k.is_multiple_of(DEPTH) && k > 0 && (a.address() | b.address()).is_multiple_of(16) {
        true => gemm_tiles::<true>(queue, threads, size, a, b, write_only(c)).map(drop),
        false => gemm_tiles::<false>(queue, threads, size, a, b, write_only(c)).map(drop),
    }
}
