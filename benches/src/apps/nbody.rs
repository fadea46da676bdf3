//! Gravity between all pairs of bodies, through tiles in shared memory.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::uniform;
use crate::twins::{Float4, Times, Twin, also_fused, either};

also_fused! {
    nbody_fused,
    #[kernel(block = 256)]
    fn nbody(t: Thread, pos: &[Float4], softening: f32, tile: Shared<[Float4; 256]>, acc: Disjoint<Float4>) {
        for (i, acc) in acc.each_uniform(t) {
            let (p, mut a) = (pos[i], Float4::zeroed());
            for start in (0..pos.len()).step_by(256) {
                tile.set(t.local_index(), pos[start + t.local_index()]);
                t.sync_block();
                for j in 0..256 {
                    let q = tile.get(j);
                    let (dx, dy, dz) = (q.x - p.x, q.y - p.y, q.z - p.z);
                    let inv = (dx * dx + dy * dy + dz * dz + softening).rsqrt();
                    let scale = q.w * inv * inv * inv;
                    a.x += scale * dx;
                    a.y += scale * dy;
                    a.z += scale * dz;
                }
                t.sync_block();
            }
            if let Some(acc) = acc {
                *acc = a;
            }
        }
    }
}

#[kernel]
fn cloud(t: Thread, pos: Disjoint<Float4>) {
    for (i, pos) in pos.each(t) {
        *pos = Float4 { x: uniform(i, 1), y: uniform(i, 2), z: uniform(i, 3), w: uniform(i, 4) };
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 132 * 512);
    let mut pos = stream.zeros(n)?;
    cloud(stream, n, &mut pos)?;
    Twin::new("nbody", [n], [pos.handle()]).measure(context, n, |math, [acc]: &mut [_; 1]| {
        either!(math, nbody | nbody_fused, (stream, n, &pos, 1e-3, acc))
    })
}
