//! The density at each particle, from those in the 27 cells around it.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::{uneven_starts, uniform};
use crate::twins::{Float4, Times, Twin, also_fused, either};

const MEAN_CELL: usize = 5;

also_fused! {
    cells_fused,
    #[kernel]
    fn cells(t: Thread, side: i32, pos: &[Float4], starts: &[u32], density: Disjoint<f32>) {
        for (i, density) in density.each(t) {
            let p = pos[i];
            let mut sum = 0.0;
            for dz in -1..=1 {
                for dy in -1..=1 {
                    for dx in -1..=1 {
                        let (x, y, z) = (p.x as i32 + dx, p.y as i32 + dy, p.z as i32 + dz);
                        if x < 0 || x >= side || y < 0 || y >= side || z < 0 || z >= side {
                            continue;
                        }
                        let cell = ((z * side + y) * side + x) as usize;
                        for j in starts[cell]..starts[cell + 1] {
                            let q = pos[j as usize];
                            let (rx, ry, rz) = (p.x - q.x, p.y - q.y, p.z - q.z);
                            let overlap = 1.0 - (rx * rx + ry * ry + rz * rz);
                            if overlap > 0.0 {
                                sum += q.w * overlap * overlap * overlap;
                            }
                        }
                    }
                }
            }
            *density = sum;
        }
    }
}

/// Puts each cell's particles at random places inside it.
#[kernel]
fn scatter(t: Thread, side: usize, starts: &[u32], pos: Cells<Float4>) {
    let cell = t.global_index();
    if cell + 1 < starts.len() {
        for i in starts[cell] as usize..starts[cell + 1] as usize {
            let at = |corner: usize, seed| corner as f32 + 0.99 * uniform(i, seed);
            let [x, y, z] = [cell % side, cell / side % side, cell / side / side];
            pos.set(i, Float4 { x: at(x, 1), y: at(y, 2), z: at(z, 3), w: 1.0 });
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, side) = (&context.stream, 96);
    let count = side * side * side;
    let n = count * MEAN_CELL;
    let (starts, mut pos) = (uneven_starts(stream, count, MEAN_CELL)?, stream.zeros::<Float4>(n)?);
    scatter(stream, count, side, &starts, &mut pos)?;
    let twin = Twin::new("cells", [n, side], [pos.handle(), starts.handle()]);
    twin.measure(context, n, |math, [density]: &mut [_; 1]| {
        either!(math, cells | cells_fused, (stream, n, side as i32, &pos, &starts, density))
    })
}
