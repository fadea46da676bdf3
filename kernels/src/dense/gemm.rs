//! The product of `f32` matrices, without tensor cores.
//!
//! A block makes a tile of 128 x 128, and each thread 16 x 8 of it in registers. While one slab of
//! the operands is multiplied from shared memory, the next is on its way through registers.

use warplend::Result;
use warplend::prelude::*;

use super::{check_shape, gemm_f64};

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

/// The rows between a thread's chunks, in the left and in the right matrix.
const ROW_STEP: usize = THREADS / (DEPTH / 4);
const LEVEL_STEP: usize = THREADS / (SIDE / 4);

/// The place in the left and in the right slab of a thread's first chunk.
#[inline(always)]
fn places(t: Thread) -> [[usize; 2]; 2] {
    let index = t.local_index();
    [[index / (DEPTH / 4), index % (DEPTH / 4) * 4], [index / (SIDE / 4), index % (SIDE / 4) * 4]]
}

/// The loop over slabs, each of which `fetch` loads in turn.
#[inline(always)]
fn multiply(
    t: Thread,
    count: usize,
    slabs: Shared<[f32; 2 * SLAB]>,
    [row, column]: [usize; 2],
    mut fetch: impl FnMut() -> Carried,
) -> [[f32; 8]; 16] {
    // With a thread's own offset in the slice, the rest of each address is a constant.
    let from = |half: usize, start: usize, last: usize| {
        slabs.slice(start, SLAB + last + 1).slice(half * SLAB, last + 1)
    };
    let stash = |half: usize, carried: Carried| {
        let [[row, depth], [level, column]] = places(t);
        let left = from(half, depth * PITCH + row, 3 * PITCH + (CARRIED - 1) * ROW_STEP);
        let right = from(
            half,
            DEPTH * PITCH + level * SIDE + column,
            (CARRIED - 1) * LEVEL_STEP * SIDE + 3,
        );
        unroll!(CARRIED, |chunk| {
            unroll!(4, |i| left.set(i * PITCH + chunk * ROW_STEP, carried[0][chunk][i]));
            right.set_chunk(chunk * LEVEL_STEP * SIDE, carried[1][chunk]);
        });
        t.sync_block();
    };
    let read = |half: usize, depth: usize| {
        let (mut left, mut right) = ([[0.0; 4]; 4], [[0.0; 4]; 2]);
        unroll!(4, |i| left[i] =
            from(half, row, (DEPTH - 1) * PITCH + 51).get_chunk(depth * PITCH + 16 * i));
        unroll!(2, |j| right[j] = from(half, DEPTH * PITCH + column, (DEPTH - 1) * SIDE + 35)
            .get_chunk(depth * SIDE + 32 * j));
        (left, right)
    };
    let mut sums = [[0.0; 8]; 16];
    stash(0, fetch());
    let mut next = read(0, 0);
    for slab in 0..count as u32 {
        let half = slab as usize % 2;
        let carried = fetch();
        unroll!(DEPTH, |depth| {
            let (left, right) = next;
            if depth + 1 < DEPTH {
                next = read(half, depth + 1);
            } else {
                stash(1 - half, carried);
                next = read(1 - half, 0);
            }
            // Going back and forth lets each product reuse an operand of the one before. Of such
            // orders, which differ by up to 5%, this one was the fastest on an H100.
            unroll!(16, |i| unroll!(8, |step| {
                let j = 1 ^ if i % 2 == 1 { step } else { 7 - step };
                sums[i][j] = left[i / 4][i % 4].mul_add(right[j / 4][j % 4], sums[i][j]);
            }));
        });
    }
    // Stored straight from its register, each sum would be in the same register bank as its right
    // factor, which costs 6%. This addition lets ptxas choose the registers.
    unroll!(16, |i| unroll!(8, |j| sums[i][j] += 0.0));
    sums
}

/// The corner of this block's tile, and that of this thread's part within it.
#[inline(always)]
fn corners(t: Thread, columns: usize) -> [[usize; 2]; 2] {
    let block = t.block_idx().x;
    let across = columns.div_ceil(SIDE).max(1) as u32;
    let own =
        [t.warp_index() / 2 * 64 + t.lane() / 8 * 4, t.warp_index() % 2 * 64 + t.lane() % 8 * 4];
    [[(block / across) as usize * SIDE, (block % across) as usize * SIDE], own]
}

/// Calls `store` with the row and column in the tile of each four of a thread's sums.
#[inline(always)]
fn each_result(
    sums: [[f32; 8]; 16],
    [row, column]: [usize; 2],
    store: impl Fn(usize, usize, [f32; 4]),
) {
    unroll!(16, |i| unroll!(2, |j| store(
        row + i / 4 * 16 + i % 4,
        column + 32 * j,
        [sums[i][4 * j], sums[i][4 * j + 1], sums[i][4 * j + 2], sums[i][4 * j + 3]]
    )));
}

/// A matrix in chunks of four. Clamping stands in for a bounds check, and also covers the fetch
/// past the last slab.
#[derive(Clone, Copy)]
struct Clamped<'k> {
    chunks: &'k [u128],
    last: u32,
}

impl<'k> Clamped<'k> {
    #[inline(always)]
    fn new(chunks: &'k [u128]) -> Self {
        let last = chunks.len().wrapping_sub(1) as u32;
        Self { chunks: &chunks[..last as usize + 1], last }
    }

    #[inline(always)]
    fn get(self, index: u32) -> [f32; 4] {
        let bits = self.chunks[index.min(self.last) as usize];
        [bits as u32, (bits >> 32) as u32, (bits >> 64) as u32, (bits >> 96) as u32]
            .map(f32::from_bits)
    }
}

/// For matrices that the tiles divide. An element of `a` or `b` is four floats.
#[kernel(block = 128, min_blocks = 2)]
fn gemm_whole(
    t: Thread,
    size: Dimensions,
    a: &[u128],
    b: &[u128],
    c: Cells<f32>,
    slabs: Shared<[f32; 2 * SLAB]>,
) {
    let Dimensions { n, k, .. } = size;
    let [[top, left], own] = corners(t, size.n);
    let [[row, depth], [level, column]] = places(t);
    let (mut in_a, mut in_b) =
        ((((top + row) * k + depth) / 4) as u32, ((level * n + left + column) / 4) as u32);
    let [step_a, step_b, slab_b] =
        [ROW_STEP * k, LEVEL_STEP * n, DEPTH * n].map(|step| (step / 4) as u32);
    let (a, b) = (Clamped::new(a), Clamped::new(b));
    let sums = multiply(
        t,
        k / DEPTH,
        slabs,
        own,
        #[inline(always)]
        || {
            let mut carried = [[[0.0; 4]; CARRIED]; 2];
            unroll!(CARRIED, |chunk| {
                carried[0][chunk] = a.get(in_a.wrapping_add(step_a.wrapping_mul(chunk as u32)));
                carried[1][chunk] = b.get(in_b.wrapping_add(step_b.wrapping_mul(chunk as u32)));
            });
            (in_a, in_b) = (in_a.wrapping_add(DEPTH as u32 / 4), in_b.wrapping_add(slab_b));
            carried
        },
    );
    each_result(
        sums,
        own,
        #[inline(always)]
        |row, column, values| c.set_chunk((top + row) * n + left + column, values),
    );
}

#[kernel(block = 128, min_blocks = 2)]
fn gemm_ragged(
    t: Thread,
    size: Dimensions,
    a: &[f32],
    b: &[f32],
    c: Cells<f32>,
    slabs: Shared<[f32; 2 * SLAB]>,
) {
    let Dimensions { m, n, k } = size;
    let [[top, left], own] = corners(t, size.n);
    let [[row, depth], [level, column]] = places(t);
    let mut start = 0;
    let sums = multiply(
        t,
        k.div_ceil(DEPTH),
        slabs,
        own,
        #[inline(always)]
        || {
            let mut carried = [[[0.0; 4]; CARRIED]; 2];
            unroll!(CARRIED, |chunk| {
                let row = top + row + chunk * ROW_STEP;
                carried[0][chunk] = a[..a.len().min((row + 1) * k)].chunk(row * k + start + depth);
                carried[1][chunk] =
                    b.chunk((start + level + chunk * LEVEL_STEP) * n + left + column);
            });
            start += DEPTH;
            carried
        },
    );
    each_result(
        sums,
        own,
        #[inline(always)]
        |row, column, values| {
            unroll!(4, |i| if top + row < m && left + column + i < n {
                c.set((top + row) * n + left + column + i, values[i]);
            })
        },
    );
}

/// Sets `c` to the product of `a` and `b`, in `f32` or `f64`.
///
/// # Errors
/// `InvalidInput` unless `a` has `m * k` elements, `b` has `k * n` and `c` has `m * n`. See also
/// [the common errors](crate#errors).
pub fn gemm<'h, T: crate::Real>(
    queue: &impl Queue<'h>,
    size: Dimensions,
    a: &impl DeviceSlice<Element = T>,
    b: &impl DeviceSlice<Element = T>,
    c: &mut impl DeviceSliceMut<Element = T>,
) -> Result<()> {
    let [a, b] = [a.as_view(), b.as_view()];
    let c = c.as_view_mut();
    size.check(a.len(), b.len(), c.len())?;
    if size_of::<T>() == size_of::<f64>() {
        return gemm_f64::launch(queue, size, a.cast()?, b.cast()?, c.cast()?);
    }
    let [a, b] = [a.cast::<f32>()?, b.cast()?];
    let c = &mut c.cast::<f32>()?;
    let Dimensions { m, n, k } = size;
    let threads = m.div_ceil(SIDE) * n.div_ceil(SIDE) * THREADS;
    let is_whole = (m | n).is_multiple_of(SIDE)
        && k.is_multiple_of(DEPTH)
        && k > 0
        && a.len().max(b.len()) < 1 << 33;
    match is_whole && (a.address() | b.address()).is_multiple_of(16) {
        true => gemm_whole(queue, threads, size, a.cast()?, b.cast()?, write_only(c)).map(drop),
        false => gemm_ragged(queue, threads, size, a, b, write_only(c)).map(drop),
    }
}
