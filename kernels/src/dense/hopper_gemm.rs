//! The 16-bit product on Hopper's tensor cores.
//!
//! Blocks are persistent, and each makes tiles of 128 x 256. One thread feeds a ring of slabs by
//! TMA, while two warpgroups multiply 64 rows each. The two blocks of a cluster work on tiles one
//! above the other, so each fetches half of the right operand for both. A finished tile waits in
//! registers, and is stored while the tensor cores start on the next.

use warplend::hardware::tma::{self, TensorMap, TensorMapMut, TileStores};
use warplend::hardware::wgmma::{self, Accumulator, Multiply, Operand};
use warplend::hardware::{
    Bf16, Cluster, F16, Float16, Mbarrier, SharedPtr, Swizzle, Tiled, TiledMut, Tiling, mma,
};
use warplend::prelude::*;
use warplend::{Result, View, ViewMut};

use super::Dimensions;

/// The side of what one copy moves: 64 rows of 128 bytes.
const SIDE: usize = 64;
const PANEL: usize = SIDE * SIDE;
/// Two panels of the left operand, then four of the right.
const SLAB: usize = 6 * PANEL;
const STAGES: u32 = 4;
/// Each warpgroup stages its results through two panels.
const ELEMENTS: usize = STAGES as usize * SLAB + 4 * PANEL;
/// With room for the barriers, and to align the panels.
const ARENA_BYTES: usize = 2 * ELEMENTS + 128 + 1024;
/// Tiles are taken in bands of this many clusters' rows, so that neighbours share operands in L2.
const BAND: u32 = 8;

pub fn fits(device: &Device, size: Dimensions, matrices: [View<'_, u16>; 3]) -> bool {
    let info = device.info();
    let Dimensions { m, n, k } = size;
    let is_supported =
        info.compute_capability == Some((9, 0)) && info.driver_version >= Some((12, 3));
    is_supported
        && (n | k).is_multiple_of(8)
        && m.max(n).max(k) < 1 << 30
        && matrices.iter().all(|it| !it.is_empty() && it.address().is_multiple_of(16))
}

pub fn launch<'h, F: Float16>(
    queue: &impl Queue<'h>,
    size: Dimensions,
    a: View<'_, u16>,
    b: View<'_, u16>,
    c: ViewMut<'_, u16>,
) -> Result<()> {
    let Dimensions { m, n, k } = size;
    let tiling = |matrix| Tiling::new(matrix, [SIDE; 2], Swizzle::Bytes128);
    let counts = [m.div_ceil(256), n.div_ceil(256), k.div_ceil(SIDE)].map(|count| count as u32);
    let clusters = (counts[0] * counts[1]).min(queue.device().info().multiprocessors / 2);
    let (a, b, c) =
        (Tiled(a, tiling([m, k])), Tiled(b, tiling([k, n])), TiledMut(c, tiling([m, n])));
    // SAFETY: the maps have these tiles and that swizzle, and the arena has that size.
    unsafe { hopper_gemm::<F>(queue, Launch::new(2 * clusters, 384), counts, a, b, c, ARENA_BYTES) }
        .map(drop)
}

/// The corners of this block's tiles.
#[inline(always)]
fn corners(t: Thread, [down, across, _]: [u32; 3]) -> impl Iterator<Item = [i32; 2]> {
    let (block, blocks) = (t.block_idx().x, t.grid_dim().x);
    let mut index = block / 2;
    std::iter::from_fn(move || {
        let (top, within) =
            (index.checked_div(BAND * across)? * BAND, index.checked_rem(BAND * across)?);
        let height = down.checked_sub(top)?.min(BAND);
        let (row, column) = (top + within.checked_rem(height)?, within.checked_div(height)?);
        index += blocks / 2;
        (column < across).then_some([(row * 256 + block % 2 * 128) as i32, column as i32 * 256])
    })
}

/// Unlike [`Mbarrier::wait`] it never gives up, since an exit would make ptxas serialise the
/// products. No thread here can panic and leave the others waiting.
#[inline(always)]
fn wait(barrier: Mbarrier<'_>, phase: u32) {
    while !barrier.has_ended(phase) {}
}

/// Stores a warpgroup's results, through shared memory.
struct Output<'k> {
    c: TileStores<'k, u16>,
    /// Two aligned panels of the warpgroup's own.
    staging: SharedPtr<'k, u16>,
    group: usize,
    /// The thread's index in its warpgroup.
    me: usize,
}

impl Output<'_> {
    /// Stores a panel of the tile at `corner`, if there is one. Each thread has 16 `pairs` of it.
    ///
    /// # Safety
    /// The whole warpgroup makes this call together, for even and odd panels in turn.
    #[inline(always)]
    unsafe fn store(&self, corner: Option<[i32; 2]>, panel: usize, pairs: [[u32; 4]; 4]) {
        let Some([top, left]) = corner else { return };
        let Self { group, me, .. } = *self;
        let staged = self.staging.offset(panel % 2 * PANEL);
        let row = me / 32 * 16 + me % 16;
        // SAFETY: the rows lie in the panel, and the store that last read it has been waited for.
        unsafe {
            if me == 0 {
                tma::wait_for_stores::<1>();
            }
            wgmma::sync_group(group as u32);
            unroll!(4, |part| {
                let piece = (2 * part + me % 32 / 16) ^ (row % 8);
                mma::store_blocks(staged.offset(row * SIDE + piece * 8), pairs[part]);
            });
            tma::publish_shared();
            wgmma::sync_group(group as u32);
            if me == 0 {
                let (down, across) = ((group * SIDE) as i32, (panel * SIDE) as i32);
                self.c.store([top.wrapping_add(down), left.wrapping_add(across)], staged);
            }
        }
    }
}

/// # Safety
/// The maps copy swizzled tiles of [`SIDE`] squared, and the arena has [`ARENA_BYTES`].
#[kernel(instances(F = [F16, Bf16]), arch = "sm_90a", block = 384, min_blocks = 1, cluster = 2)]
unsafe fn hopper_gemm<F: Float16>(
    t: Thread,
    counts: [u32; 3],
    a: TensorMap<'_, u16>,
    b: TensorMap<'_, u16>,
    c: TensorMapMut<'_, u16>,
    arena: Arena,
) {
    let cluster = Cluster::of(t);
    let slabs = SharedPtr::from(arena.view::<u16>(0, 0)).align_up(1024);
    let (group, me) =
        (t.shuffle(t.local_index() as u32 / 128, 0) as usize % 4, t.local_index() % 128);
    let depth = counts[2];
    let slab = |turn: u32| slabs.offset((turn % STAGES) as usize * SLAB);
    // SAFETY: the arena holds the slabs, the staging panels and the barriers, in that order. A slab
    // is refilled only after all four warpgroups of the cluster have released it, and read only
    // after all its bytes have arrived. The last barrier keeps each block until its partner is
    // done.
    unsafe {
        let barrier =
            |index: u32| Mbarrier::at(slabs.offset(ELEMENTS).cast::<u64>().offset(index as usize));
        let (filled, emptied) =
            (|turn: u32| barrier(turn % STAGES), |turn: u32| barrier(STAGES + turn % STAGES));
        if t.local_index() == 0 {
            (0..STAGES).for_each(|stage| _ = (filled(stage).init(1), emptied(stage).init(4)));
        }
        cluster.sync();
        let mut turn = 0u32;
        if group == 2 {
            wgmma::lower_registers::<40>();
            if me == 0 {
                let (a, b) = (a.acquire(), b.acquire());
                let rank = cluster.rank() as usize % 2;
                for [row, column] in corners(t, counts) {
                    for level in (0..depth as i32).map(|level| level << 6) {
                        wait(emptied(turn), (turn / STAGES).wrapping_sub(1));
                        filled(turn).arrive_expecting(2 * SLAB as u32);
                        unroll!(2, |half| {
                            let panel = 2 * rank + half;
                            a.load(
                                [row.wrapping_add((half * SIDE) as i32), level],
                                slab(turn).offset(half * PANEL),
                                filled(turn),
                            );
                            b.multicast(
                                [level, column.wrapping_add((panel * SIDE) as i32)],
                                slab(turn).offset((2 + panel) * PANEL),
                                filled(turn),
                                0b11,
                            );
                        });
                        turn = turn.wrapping_add(1);
                    }
                }
            }
        } else {
            wgmma::raise_registers::<232>();
            let staging = slabs.offset(STAGES as usize * SLAB + 2 * group * PANEL);
            let output = Output { c: c.acquire(), staging, group, me };
            let release = |turn: u32| {
                if me % 32 == 0 && me < 64 {
                    emptied(turn).arrive_in(me as u32 / 32);
                }
            };
            let mut sums = Accumulator::<128>([0.0; 128]);
            let mut results = [[[0; 4]; 4]; 4];
            let mut finished = None::<[i32; 2]>;
            for corner in corners(t, counts) {
                for level in 0..depth {
                    wait(filled(turn), turn / STAGES);
                    let (left, right) =
                        (slab(turn).offset(group * PANEL), slab(turn).offset(2 * PANEL));
                    sums.begin();
                    unroll!(4, |slice| sums.multiply(
                        Operand::<F, false>::columns(left, slice),
                        Operand::rows(right, SIDE, slice),
                        level > 0 || slice > 0
                    ));
                    wgmma::commit();
                    sums.wait::<1>();
                    if level > 0 {
                        release(turn.wrapping_sub(1));
                    }
                    turn = turn.wrapping_add(1);
                    // One panel to a step, or all that are left in the last.
                    if level < 4 {
                        unroll!(4, |panel| if level == (panel as u32).min(depth - 1) {
                            output.store(finished, panel, results[panel]);
                        });
                    }
                }
                sums.wait::<0>();
                release(turn.wrapping_sub(1));
                unroll!(64, |k| results[k / 16][k / 4 % 4][k % 4] =
                    F::narrow_pair([sums.0[2 * k], sums.0[2 * k + 1]]));
                finished = Some(corner);
            }
            unroll!(4, |panel| output.store(finished, panel, results[panel]));
            if me == 0 {
                tma::wait_for_stores::<0>();
            }
        }
        cluster.sync();
    }
}
