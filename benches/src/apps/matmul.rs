//! A matrix product with one thread for each element, and no tiles.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::between;
use crate::twins::{Times, Twin, also_fused, either};

also_fused! {
    matmul_fused,
    #[kernel]
    fn matmul(t: Thread, n: usize, a: &[f32], b: &[f32], c: Disjoint<f32, Grid>) {
        for ([row, column], c) in c.each(t) {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[row * n + k] * b[k * n + column];
            }
            *c = sum;
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 2048);
    let (a, b) = (between(stream, n * n, 1, 0.0..1.0)?, between(stream, n * n, 2, 0.0..1.0)?);
    let shape = Launch::new([n as u32 / 32, n as u32 / 8], [32, 8]);
    Twin::new("matmul", [n], [a.handle(), b.handle()]).measure(
        context,
        n * n,
        |math, [c]: &mut [_; 1]| {
            either!(math, matmul | matmul_fused, (stream, shape, n, &a, &b, (c, n)))
        },
    )
}
