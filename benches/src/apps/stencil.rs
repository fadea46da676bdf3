//! A 7-point stencil, once from a flat index and once from a 3-D launch.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::uniform;
use crate::twins::{Times, Twin, also_fused, either};

also_fused! {
    stencil_flat_fused,
    #[kernel]
    fn stencil_flat(t: Thread, nx: usize, ny: usize, nz: usize, a: &[f64], b: Disjoint<f64>) {
        for (i, b) in b.each(t) {
            let (x, y, z) = (i % nx, i / nx % ny, i / (nx * ny));
            if x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1 {
                *b = 0.4 * a[i] + 0.1 * (a[i - 1] + a[i + 1] + a[i - nx] + a[i + nx] + a[i - nx * ny] + a[i + nx * ny]);
            }
        }
    }
}

also_fused! {
    stencil_3d_fused,
    #[kernel]
    fn stencil_3d(t: Thread, nx: usize, ny: usize, nz: usize, a: &[f64], b: Cells<f64>) {
        let x = (t.block_idx().x * t.block_dim().x + t.thread_idx().x) as usize;
        let y = (t.block_idx().y * t.block_dim().y + t.thread_idx().y) as usize;
        let z = (t.block_idx().z * t.block_dim().z + t.thread_idx().z) as usize;
        if x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1 {
            let i = (z * ny + y) * nx + x;
            b.set(i, 0.4 * a[i] + 0.1 * (a[i - 1] + a[i + 1] + a[i - nx] + a[i + nx] + a[i - nx * ny] + a[i + nx * ny]));
        }
    }
}

const SIZES: [usize; 3] = [512, 512, 768];

#[kernel]
fn noise(t: Thread, a: Disjoint<f64>) {
    for (i, a) in a.each(t) {
        *a = uniform(i, 1).into();
    }
}

fn field(stream: &Stream) -> Result<DeviceBuffer<f64>> {
    let mut a = stream.zeros(SIZES.iter().product())?;
    noise(stream, a.len(), &mut a)?;
    Ok(a)
}

pub fn measure_flat(context: &Context) -> Result<Times> {
    let (stream, [nx, ny, nz]) = (&context.stream, SIZES);
    let a = field(stream)?;
    Twin::new("stencil_flat", SIZES, [a.handle()]).measure(
        context,
        a.len(),
        |math, [b]: &mut [_; 1]| {
            either!(math, stencil_flat | stencil_flat_fused, (stream, a.len(), nx, ny, nz, &a, b))
        },
    )
}

pub fn measure_3d(context: &Context) -> Result<Times> {
    let (stream, [nx, ny, nz]) = (&context.stream, SIZES);
    let a = field(stream)?;
    let shape = Launch::new([nx as u32 / 32, ny as u32 / 4, nz as u32 / 2], [32, 4, 2]);
    Twin::new("stencil_3d", SIZES, [a.handle()]).measure(
        context,
        a.len(),
        |math, [b]: &mut [_; 1]| {
            either!(math, stencil_3d | stencil_3d_fused, (stream, shape, nx, ny, nz, &a, b))
        },
    )
}
