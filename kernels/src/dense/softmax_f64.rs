//! The softmax of each row of `f64`. The precise `exp` is dear, so each is taken once and kept in
//! the output until the row's sum is known.

use warplend::prelude::*;
use warplend::{Result, View, ViewMut};

/// Columns for each thread, until the block is full.
const EACH: usize = 8;
const MOST_THREADS: usize = 512;
const MOST_BLOCKS: usize = 1 << 16;

#[kernel(max_threads = 512)]
fn softmax_f64(t: Thread, x: &[f64], y: Disjoint<f64, Rows>) {
    let columns = y.width();
    for (index, mut row) in y.rows(t) {
        let x = &x[index * columns..][..columns];
        let largest = row.columns().fold(f64::NEG_INFINITY, |most, column| most.max(x[column]));
        let largest = t.block_reduce(largest, f64::max);
        let mut sum = 0.0;
        for (column, y) in row.each() {
            *y = (x[column] - largest).exp();
            sum += *y;
        }
        let sum = t.block_reduce(sum, |a, b| a + b);
        row.each().for_each(|(_, y)| *y /= sum);
    }
}

/// The caller has checked the lengths.
pub(super) fn launch<'h>(
    queue: &impl Queue<'h>,
    [rows, columns]: [usize; 2],
    x: View<'_, f64>,
    mut y: ViewMut<'_, f64>,
) -> Result<()> {
    let threads = columns.div_ceil(EACH).next_multiple_of(32).min(MOST_THREADS);
    let shape = Launch::new(rows.min(MOST_BLOCKS) as u32, threads as u32);
    softmax_f64(queue, shape, x, (write_only(&mut y), columns)).map(drop)
}
