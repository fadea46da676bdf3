//! Lennard-Jones forces from neighbour lists: gathers, in a loop of uneven length.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::uniform;
use crate::twins::{Float4, Times, Twin, also_fused, either};

also_fused! {
    lj_fused,
    #[kernel]
    fn lj(t: Thread, pos: &[Float4], counts: &[u32], neighbours: &[u32], cutoff2: f32, force: Disjoint<Float4>) {
        let n = pos.len();
        for (i, force) in force.each(t) {
            let (p, mut f) = (pos[i], Float4::zeroed());
            for k in 0..counts[i] as usize {
                let q = pos[neighbours[k * n + i] as usize];
                let (dx, dy, dz) = (p.x - q.x, p.y - q.y, p.z - q.z);
                let r2 = dx * dx + dy * dy + dz * dz;
                if r2 < cutoff2 {
                    let inv2 = 1.0 / r2;
                    let inv6 = inv2 * inv2 * inv2;
                    let scale = 48.0 * inv6 * (inv6 - 0.5) * inv2;
                    f.x += scale * dx;
                    f.y += scale * dy;
                    f.z += scale * dz;
                    f.w += 2.0 * inv6 * (inv6 - 1.0);
                }
            }
            *force = f;
        }
    }
}

const MOST_NEIGHBOURS: usize = 80;

/// Atoms near the points of a cubic lattice, `m` on a side, and the neighbours of each.
#[kernel]
fn crystal(t: Thread, m: usize, pos: Disjoint<Float4>, counts: Cells<u32>, neighbours: Cells<u32>) {
    let n = pos.len();
    for (i, pos) in pos.each(t) {
        let [x, y, z] = [i % m, i / m % m, i / m / m];
        let at = |cell: usize, seed| 1.1 * cell as f32 + 0.2 * uniform(i, seed);
        *pos = Float4 { x: at(x, 1), y: at(y, 2), z: at(z, 3), w: 0.0 };
        let mut count = 0;
        for offset in 0..125_isize {
            let [dx, dy, dz] = [offset % 5 - 2, offset / 5 % 5 - 2, offset / 25 - 2];
            let [x, y, z] = [(x, dx), (y, dy), (z, dz)].map(|(a, d)| a.wrapping_add_signed(d));
            if (1..=6).contains(&(dx * dx + dy * dy + dz * dz)) && x < m && y < m && z < m {
                neighbours.set(count * n + i, ((z * m + y) * m + x) as u32);
                count += 1;
            }
        }
        counts.set(i, count as u32);
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, m) = (&context.stream, 192);
    let n = m * m * m;
    let (mut pos, mut counts) = (stream.zeros(n)?, stream.zeros(n)?);
    let mut neighbours = stream.zeros(MOST_NEIGHBOURS * n)?;
    crystal(stream, n, m, &mut pos, &mut counts, &mut neighbours)?;
    let twin = Twin::new("lj", [n], [pos.handle(), counts.handle(), neighbours.handle()]);
    // Rounding can move a pair across the cutoff, where the force jumps by 0.04.
    twin.tolerance(1e-3).measure(context, n, |math, [force]: &mut [_; 1]| {
        either!(math, lj | lj_fused, (stream, n, &pos, &counts, &neighbours, 6.25, force))
    })
}
