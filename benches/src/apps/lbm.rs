//! One step of a D3Q19 lattice Boltzmann fluid: constant tables and a local array.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::uniform;
use crate::twins::{Times, Twin, also_fused, either};

#[rustfmt::skip]
const C: [[i32; 3]; 19] = [
    [0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
    [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 0, 1], [-1, 0, -1],
    [1, 0, -1], [-1, 0, 1], [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1],
];
const A: f32 = 1.0 / 18.0;
const B: f32 = 1.0 / 36.0;
const W: [f32; 19] = [1.0 / 3.0, A, A, A, A, A, A, B, B, B, B, B, B, B, B, B, B, B, B];

#[rustfmt::skip]
fn wrap(x: i32, n: i32) -> i32 {
    if x < 0 { x + n } else if x >= n { x - n } else { x }
}

also_fused! {
    lbm_fused,
    #[kernel]
    fn lbm(t: Thread, nx: i32, ny: i32, nz: i32, omega: f32, src: &[f32], dst: Cells<f32>) {
        let x = (t.block_idx().x * t.block_dim().x + t.thread_idx().x) as i32;
        let (y, z, n) = (t.block_idx().y as i32, t.block_idx().z as i32, (nx * ny * nz) as usize);
        if x >= nx {
            return;
        }
        let (mut f, mut rho, mut u) = ([0.0; 19], 0.0, [0.0; 3]);
        for q in 0..19 {
            let from = (wrap(z - C[q][2], nz) * ny + wrap(y - C[q][1], ny)) * nx + wrap(x - C[q][0], nx);
            f[q] = src[q * n + from as usize];
            rho += f[q];
            for k in 0..3 {
                u[k] += C[q][k] as f32 * f[q];
            }
        }
        let u = u.map(|u| u / rho);
        let uu = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
        for q in 0..19 {
            let cu = C[q][0] as f32 * u[0] + C[q][1] as f32 * u[1] + C[q][2] as f32 * u[2];
            let eq = W[q] * rho * (1.0 + 3.0 * cu + 4.5 * cu * cu - 1.5 * uu);
            dst.set(q * n + ((z * ny + y) * nx + x) as usize, f[q] + omega * (eq - f[q]));
        }
    }
}

#[kernel]
fn near_rest(t: Thread, n: usize, densities: Disjoint<f32>) {
    for (i, density) in densities.each(t) {
        *density = W[i / n] * (0.9 + 0.2 * uniform(i, 1));
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, [nx, ny, nz]) = (&context.stream, [256_usize, 256, 384]);
    let n = nx * ny * nz;
    let mut src = stream.zeros(19 * n)?;
    near_rest(stream, 19 * n, n, &mut src)?;
    let shape = Launch::new([nx.div_ceil(128) as u32, ny as u32, nz as u32], 128);
    Twin::new("lbm", [nx, ny, nz], [src.handle()]).measure(
        context,
        19 * n,
        |math, [dst]: &mut [_; 1]| {
            either!(
                math,
                lbm | lbm_fused,
                (stream, shape, nx as i32, ny as i32, nz as i32, 1.7, &src, dst)
            )
        },
    )
}
