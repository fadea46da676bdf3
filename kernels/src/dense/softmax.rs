//! The softmax of each row. A row that fits a block's registers is read only once.

use warplend::Result;
use warplend::prelude::*;

use super::{check_shape, softmax_f64};

const CHUNKS: usize = 4;
const EACH: usize = 4 * CHUNKS;

#[kernel(max_threads = 1024)]
fn softmax_in_registers(t: Thread, columns: usize, x: &[f32], y: Cells<f32>) {
    let start = t.block_index() * columns;
    let (x, y) = (&x[start..][..columns], y.slice(start, columns));
    let place = |k: usize| 4 * (k * t.block_size() + t.local_index());
    let mut values = [[0.0; 4]; CHUNKS];
    let mut largest = f32::NEG_INFINITY;
    let mut sum = 0.0;
    unroll!(CHUNKS, |k| values[k] = x.chunk_or(place(k), f32::NEG_INFINITY));
    unroll!(EACH, |k| largest = largest.max(values[k / 4][k % 4]));
    let largest = t.block_reduce(largest, f32::max);
    unroll!(EACH, |k| {
        values[k / 4][k % 4] = (values[k / 4][k % 4] - largest).fast_exp();
        sum += values[k / 4][k % 4];
    });
    let factor = t.block_reduce(sum, |a, b| a + b).recip();
    unroll!(CHUNKS, |k| if place(k) + 4 <= columns {
        y.set_chunk(place(k), values[k].map(|value| value * factor));
    } else {
        unroll!(3, |i| if place(k) + i < columns {
            y.set(place(k) + i, values[k][i] * factor);
        });
    });
}

#[kernel]
fn softmax_in_passes(t: Thread, x: &[f32], y: Disjoint<f32, Rows>) {
    let columns = y.width();
    for (index, mut row) in y.rows(t) {
        let x = &x[index * columns..][..columns];
        let largest = t.block_reduce(
            row.columns().fold(f32::NEG_INFINITY, |most, column| most.max(x[column])),
            f32::max,
        );
        let sum = t.block_reduce(
            row.columns().map(|column| (x[column] - largest).fast_exp()).sum::<f32>(),
            |a, b| a + b,
        );
        row.each().for_each(|(column, y)| *y = (x[column] - largest).fast_exp() / sum);
    }
}

/// Sets each row of `y` to the softmax of that of `x`. Both have `[rows, columns]`.
///
/// For `f32` it uses the GPU's approximate `exp`, and for `f64` the precise one.
///
/// # Errors
/// `InvalidInput` unless `x` and `y` each have `rows * columns` elements. See also [the common
/// errors](crate#errors).
pub fn softmax_rows<'h, T: crate::Real>(
    queue: &impl Queue<'h>,
    [rows, columns]: [usize; 2],
    x: &impl DeviceSlice<Element = T>,
    y: &mut impl DeviceSliceMut<Element = T>,
) -> Result<()> {
    let x = x.as_view();
    let y = y.as_view_mut();
    check_shape("the input", x.len(), [rows, columns])?;
    check_shape("the output", y.len(), [rows, columns])?;
    if size_of::<T>() == size_of::<f64>() {
        return softmax_f64::launch(queue, [rows, columns], x.cast()?, y.cast()?);
    }
    let x = x.cast::<f32>()?;
    let y = &mut y.cast::<f32>()?;
    match (columns.div_ceil(EACH).next_multiple_of(32), i32::try_from(rows)) {
        (threads @ ..=1024, Ok(blocks)) => softmax_in_registers(
            queue,
            Launch::new(blocks as u32, threads as u32),
            columns,
            x,
            write_only(y),
        )
        .map(drop),
        _ => softmax_in_passes(queue, Launch::resident(rows * 256), x, (write_only(y), columns))
            .map(drop),
    }
}
