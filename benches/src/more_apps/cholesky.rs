//! Many 6 x 6 systems, each solved by one thread in local arrays.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::{between, uniform};
use crate::twins::{Times, Twin, also_fused, either};

const N: usize = 6;

also_fused! {
    cholesky_fused,
    #[kernel]
    fn cholesky(t: Thread, matrices: &[f32], rhs: &[f32], solutions: Disjoint<[f32; N]>) {
        for (m, solution) in solutions.each(t) {
            let mut l = [[0.0_f32; N]; N];
            for i in 0..N {
                for j in 0..=i {
                    let mut sum = matrices[m * N * N + i * N + j];
                    for k in 0..j {
                        sum -= l[i][k] * l[j][k];
                    }
                    l[i][j] = if i == j { sum.sqrt() } else { sum / l[j][j] };
                }
            }
            let mut x = [0.0; N];
            for i in 0..N {
                let mut sum = rhs[m * N + i];
                for k in 0..i {
                    sum -= l[i][k] * x[k];
                }
                x[i] = sum / l[i][i];
            }
            for i in (0..N).rev() {
                let mut sum = x[i];
                for k in i + 1..N {
                    sum -= l[k][i] * x[k];
                }
                x[i] = sum / l[i][i];
            }
            *solution = x;
        }
    }
}

/// Only the lower triangles are read, and a heavy diagonal makes those positive definite.
#[kernel]
fn definite(t: Thread, matrices: Disjoint<f32>) {
    for (i, entry) in matrices.each(t) {
        *entry = uniform(i, 1) + if i / N % N == i % N { N as f32 } else { 0.0 };
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 1 << 23);
    let (mut matrices, rhs) = (stream.zeros(n * N * N)?, between(stream, n * N, 2, -1.0..1.0)?);
    definite(stream, n * N * N, &mut matrices)?;
    let twin = Twin::new("cholesky", [n], [matrices.handle(), rhs.handle()]);
    twin.measure(context, n, |math, [solutions]: &mut [_; 1]| {
        either!(math, cholesky | cholesky_fused, (stream, n, &matrices, &rhs, solutions))
    })
}
