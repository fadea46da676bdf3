//! Interpolation in a by-value table, at places that the data choose.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::between;
use crate::twins::{Times, Twin, also_fused, either};

also_fused! {
    curve_fused,
    #[kernel]
    fn curve(t: Thread, knots: [f32; 9], x: &[f32], y: Disjoint<f32>) {
        for (i, y) in y.each(t) {
            let position = x[i] * 8.0;
            let k = (position as usize).min(7);
            *y = knots[k] + (position - k as f32) * (knots[k + 1] - knots[k]);
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 1 << 27);
    let knots = std::array::from_fn(|k| (k as f32).sqrt());
    let x = between(stream, n, 1, 0.0..1.0)?;
    Twin::new("curve", [n], [x.handle()]).measure(context, n, |math, [y]: &mut [_; 1]| {
        either!(math, curve | curve_fused, (stream, n, knots, &x, y))
    })
}
