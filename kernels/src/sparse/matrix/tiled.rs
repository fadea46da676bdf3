//! The product for any rows: each block takes the same number of entries, wherever rows end.

use warplend::Result;
use warplend::hardware::load_streaming;
use warplend::prelude::*;

use crate::sparse::compressed::{EntriesArgs, EntriesOf, Pattern};
use crate::sparse::sweep::{NONE, at};
use crate::{Real, Vector};

const THREADS: usize = 256;
const EACH: usize = 8;
const TILE: usize = THREADS * EACH;
/// A longer part of a row is summed by a warp.
const SHORT: usize = 32;

#[derive(Debug)]
pub struct TiledMatrix<T: Real> {
    /// This and `values` are in the order of compressed rows, padded to whole tiles.
    pub indices: DeviceBuffer<u32>,
    pub values: DeviceBuffer<T>,
    /// Each tile's first row. Its rows are those that end in it.
    first_rows: DeviceBuffer<u32>,
    /// Each row that spans tiles: the row, the tile where it starts, and the tile where it ends.
    crossings: DeviceBuffer<[u32; 3]>,
}

impl<T: Real> TiledMatrix<T> {
    /// A matrix of zeros with this pattern.
    pub fn new(stream: &Stream, pattern: &Pattern) -> Result<Self> {
        let offsets = stream.to_vec(&pattern.offsets)?;
        let tiles = pattern.entries().div_ceil(TILE).max(1);
        let first_row = |tile: usize| {
            if tile == 0 {
                0
            } else {
                offsets[1..].partition_point(|&end| end as usize <= tile * TILE) as u32
            }
        };
        let first_rows: Vec<_> = (0..=tiles).map(first_row).collect();
        let crossing = |tile: usize| {
            let row = first_rows[tile];
            let start = offsets[first_rows[tile] as usize] as usize;
            (row < first_rows[tile + 1] && start < tile * TILE).then_some([
                row,
                (start / TILE) as u32,
                tile as u32,
            ])
        };
        let crossings = stream.buffer_from((1..tiles).filter_map(crossing).collect::<Vec<_>>())?;
        let mut indices = stream.scratch(tiles * TILE)?;
        let (mut entries, mut padding) = indices.split_at_mut(pattern.entries());
        stream.copy(&pattern.indices, &mut entries)?;
        stream.fill(&mut padding, NONE)?;
        Ok(Self {
            indices,
            values: stream.zeros(tiles * TILE)?,
            first_rows: stream.buffer_from(first_rows)?,
            crossings,
        })
    }

    pub fn entries<'a>(&'a self, offsets: &'a DeviceBuffer<u32>) -> EntriesOf<'a> {
        EntriesArgs { offsets, indices: &self.indices }
    }

    pub fn multiply<'h>(
        &self,
        queue: &impl Queue<'h>,
        offsets: &DeviceBuffer<u32>,
        x: &Vector<T>,
        y: &mut Vector<T>,
    ) -> Result<()> {
        let Self { indices, values, first_rows, crossings } = self;
        if !queue.device().is_gpu() {
            return row_product::<T>(queue, y.len(), offsets, indices, values, x, write_only(y))
                .map(drop);
        }
        let mut carries = queue.scratch(first_rows.len() - 1)?;
        tile_product::<T>(
            queue,
            carries.len() * THREADS,
            offsets,
            indices,
            values,
            first_rows,
            x,
            write_only(y),
            write_only(&mut carries),
        )?;
        add_carries::<T>(queue, crossings.len() * 32, crossings, &carries, y).map(drop)
    }
}

/// For the CPU, whose few threads are balanced well enough by whole rows.
#[kernel(instances(T = [f32, f64]))]
fn row_product<T: Real>(
    t: Thread,
    offsets: &[u32],
    indices: &[u32],
    values: &[T],
    x: &[T],
    y: Disjoint<T>,
) {
    for (row, y) in y.each(t) {
        *y = (offsets[row] as usize..offsets[row + 1] as usize)
            .fold(T::ZERO, |sum, entry| sum + values[entry] * x[indices[entry] as usize]);
    }
}

/// The sum of what follows the tile's last whole row is its carry.
#[kernel(instances(T = [f32, f64]), block = 256)]
fn tile_product<T: Real>(
    t: Thread,
    offsets: &[u32],
    indices: &[u32],
    values: &[T],
    first_rows: &[u32],
    x: &[T],
    y: Cells<T>,
    carries: Cells<T>,
    products: Shared<[T; TILE]>,
) {
    let tile = t.block_index();
    let me = t.local_index();
    let start = tile * TILE;
    let (indices, values) = (&indices[start..start + TILE], &values[start..start + TILE]);
    let (first, last) = (first_rows[tile] as usize, first_rows[tile + 1] as usize);
    let mut batch = [(0, T::ZERO); EACH];
    unroll!(EACH, |k| batch[k] =
        (load_streaming(&indices[k * THREADS + me]), load_streaming(&values[k * THREADS + me])));
    // Neighbouring rows go to different warps, which shares out a few long ones.
    let mut row = first + t.lane() * (THREADS / 32) + t.warp_index();
    let ends_of = |row: usize| [at(offsets, row, u32::MAX), at(offsets, row + 1, u32::MAX)];
    let mut ends = ends_of(row);
    unroll!(EACH, |k| batch[k].1 *= at(x, batch[k].0 as usize, T::ZERO));
    unroll!(EACH, |k| products.set(k * THREADS + me, batch[k].1));
    t.sync_block();
    let mut rounds = (last - first) / THREADS;
    loop {
        let [from, to] = ends.map(|end| (end as usize).saturating_sub(start).min(TILE));
        let is_long = to - from > SHORT;
        let mut sum = (from..if is_long { from } else { to })
            .fold(T::ZERO, |sum, entry| sum + products.get(entry));
        let mut long_rows = t.ballot(is_long);
        while long_rows != 0 {
            let owner = long_rows.trailing_zeros() as usize;
            let [from, to] = t.shuffle([from as u32, to as u32], owner).map(|it| it as usize);
            let own = (from + t.lane()..to)
                .step_by(32)
                .fold(T::ZERO, |sum, entry| sum + products.get(entry));
            let total = t.warp_reduce(own, |a, b| a + b);
            sum = if t.lane() == owner { total } else { sum };
            long_rows &= long_rows - 1;
        }
        if row < last {
            y.set(row, sum);
        } else if row == last {
            carries.set(tile, sum);
        }
        if rounds == 0 {
            break;
        }
        rounds -= 1;
        row += THREADS;
        ends = ends_of(row);
    }
}

#[kernel(instances(T = [f32, f64]), block = 256)]
fn add_carries<T: Real>(t: Thread, crossings: &[[u32; 3]], carries: &[T], y: Cells<T>) {
    let Some(&[row, from, to]) = crossings.get(t.global_index() / 32) else { return };
    let own = (from as usize + t.lane()..to as usize)
        .step_by(32)
        .fold(T::ZERO, |sum, tile| sum + carries[tile]);
    let total = t.warp_reduce(own, |a, b| a + b);
    if t.lane() == 0 {
        y.set(row as usize, total + y.get(row as usize));
    }
}
