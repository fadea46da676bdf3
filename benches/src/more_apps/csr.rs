//! A sparse matrix times a vector, with one thread for each row.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::{between, hash, uneven_starts};
use crate::twins::{Times, Twin, also_fused, either};

const MEAN_ROW: usize = 12;

also_fused! {
    csr_fused,
    #[kernel]
    fn csr(t: Thread, starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: Disjoint<f32>) {
        for (row, y) in y.each(t) {
            let mut sum = 0.0;
            for k in starts[row] as usize..starts[row + 1] as usize {
                sum += values[k] * x[columns[k] as usize];
            }
            *y = sum;
        }
    }
}

#[kernel]
fn near_the_diagonal(t: Thread, rows: usize, columns: Disjoint<u32>) {
    for (k, column) in columns.each(t) {
        *column = ((k / MEAN_ROW + hash(k, 2) as usize % 256) % rows) as u32;
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 1 << 23);
    let starts = uneven_starts(stream, n, MEAN_ROW)?;
    let mut columns = stream.zeros(n * MEAN_ROW)?;
    near_the_diagonal(stream, n * MEAN_ROW, n, &mut columns)?;
    let values = between(stream, n * MEAN_ROW, 3, -1.0..1.0)?;
    let x = between(stream, n, 4, -1.0..1.0)?;
    let inputs = [starts.handle(), columns.handle(), values.handle(), x.handle()];
    Twin::new("csr", [n], inputs).measure(context, n, |math, [y]: &mut [_; 1]| {
        either!(math, csr | csr_fused, (stream, n, &starts, &columns, &values, &x, y))
    })
}
