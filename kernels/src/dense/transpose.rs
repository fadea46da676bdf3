//! Transposition through tiles in shared memory, so that both reads and writes coalesce.

use warplend::Result;
use warplend::prelude::*;

use super::{Element, check_shape};

const SIDE: usize = 64;
/// The rows of a tile that a block handles at once.
const ROWS: usize = 4;

#[kernel(instances(T = [f32, f64, i32, u32, i64, u64]), block = [64, 4])]
fn transpose_tiles<T: Element>(
    t: Thread,
    rows: usize,
    columns: usize,
    x: &[T],
    y: Cells<T>,
    tile: Shared<[T; SIDE * (SIDE + 1)]>,
) {
    // The odd width puts a column's elements in different banks.
    let tile = tile.as_2d(SIDE, SIDE + 1);
    let (across, down) = (t.thread_idx().x as usize, t.thread_idx().y as usize);
    let block = t.block_idx().x;
    let tiles_down = rows.div_ceil(SIDE).max(1) as u32;
    let (top, left) = ((block % tiles_down) as usize * SIDE, (block / tiles_down) as usize * SIDE);
    let mut values = [T::NOTHING; SIDE / ROWS];
    unroll!(SIDE / ROWS, |k| values[k] =
        x.get((top + down + k * ROWS) * columns + left + across).copied().unwrap_or(T::NOTHING));
    unroll!(SIDE / ROWS, |k| tile.set(down + k * ROWS, across, values[k]));
    t.sync_block();
    if top + across < rows {
        unroll!(SIDE / ROWS, |k| {
            let place = (left + down + k * ROWS) * rows + top + across;
            if place < y.len() {
                y.set(place, tile.get(across, down + k * ROWS));
            }
        });
    }
}

/// Sets `y` to the transpose of `x`, which has `[rows, columns]`.
///
/// # Errors
/// `InvalidInput` unless `x` and `y` each have `rows * columns` elements. See also [the common
/// errors](crate#errors).
pub fn transpose<'h, T: Element>(
    queue: &impl Queue<'h>,
    [rows, columns]: [usize; 2],
    x: &impl DeviceSlice<Element = T>,
    y: &mut impl DeviceSliceMut<Element = T>,
) -> Result<()> {
    check_shape("the input", x.as_view().len(), [rows, columns])?;
    check_shape("the output", y.as_view().len(), [columns, rows])?;
    transpose_tiles::<T>(
        queue,
        rows.div_ceil(SIDE) * columns.div_ceil(SIDE) * SIDE * ROWS,
        rows,
        columns,
        x,
        write_only(y),
    )
    .map(drop)
}
