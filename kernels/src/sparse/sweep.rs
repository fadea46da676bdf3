//! How the solvers' kernels pass over vectors.

use warplend::hardware::load_streaming;
use warplend::prelude::*;

use crate::Real;

/// A row or a column that no matrix has.
pub const NONE: u32 = u32::MAX;
/// Loads that a thread has in flight from each vector.
pub const GROUP: usize = 4;
const TILE: usize = 1024;
/// The most blocks that a sweep has.
const MOST_BLOCKS: usize = 2048;

/// A launch for `len` elements, with at most `blocks_per_core` blocks to a multiprocessor.
///
/// The CPU is fastest with no fibers, and so one thread to a block.
pub fn shape(device: &Device, len: usize, blocks_per_core: usize) -> Launch {
    let tiles = len.div_ceil(TILE);
    let cores = device.info().multiprocessors as usize;
    match device.is_gpu() {
        true => Launch::new(tiles.clamp(1, (blocks_per_core * cores).min(MOST_BLOCKS)) as u32, 256),
        false => Launch::new((tiles / 16).clamp(1, 64) as u32, 1),
    }
}

/// This thread's indices. Those of the last group may lie past the end.
#[inline(always)]
pub fn groups(t: Thread, len: usize) -> impl Iterator<Item = [usize; GROUP]> {
    // With a constant spacing, a group's addresses share one register.
    const SPACING: usize = TILE / GROUP;
    let size = t.block_size();
    let local = t.local_index();
    let stride = t.block_count() * TILE;
    let (mut tile, mut within) = (t.block_index() * TILE, local);
    std::iter::from_fn(move || {
        let first = tile + within;
        within += size;
        if within >= SPACING {
            (tile, within) = (tile + stride, local);
        }
        (first < len).then(|| std::array::from_fn(|k| first + k * SPACING))
    })
}

/// An element, or `otherwise` past the end. It never panics, so loads can be issued together.
#[inline(always)]
pub fn at<T: Copy>(values: &[T], index: usize, otherwise: T) -> T {
    values.get(index).copied().unwrap_or(otherwise)
}

/// `at` for an element's last use in an iteration.
#[inline(always)]
pub fn last_at<T: Pod>(values: &[T], index: usize, otherwise: T) -> T {
    values.get(index).map_or(otherwise, load_streaming)
}

#[inline(always)]
pub fn get<T: Pod>(values: Cells<T>, index: usize) -> T {
    if index < values.len() { values.get(index) } else { T::zeroed() }
}

#[inline(always)]
pub fn put<T: Pod>(values: Cells<T>, index: usize, value: T) {
    if index < values.len() {
        values.set(index, value);
    }
}

/// `map` for a group, always inlined.
#[inline(always)]
pub fn gather<T: Real>(group: [usize; GROUP], load: impl Fn(usize) -> T) -> [T; GROUP] {
    [load(group[0]), load(group[1]), load(group[2]), load(group[3])]
}

/// The value of an entry, or zero if there is none.
#[inline(always)]
pub fn fetch<T: Real>(values: &[T], entry: Option<usize>) -> T {
    entry.map_or(T::ZERO, |entry| values[entry])
}

/// Whether to take the form of a kernel that suits a GPU. The CPU takes it for the smallest
/// matrices, where it costs nothing, so that tests reach it without a GPU.
pub fn runs_as_on_gpu(device: &Device, rows: usize) -> bool {
    device.is_gpu() || rows <= 24
}
