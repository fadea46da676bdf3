//! A 1-D filter whose radius only the launch knows.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::between;
use crate::twins::{Times, Twin, also_fused, either};

also_fused! {
    filter_fused,
    #[kernel]
    fn filter(t: Thread, r: i32, weights: &[f32], signal: &[f32], out: Disjoint<f32>) {
        let n = signal.len() as i32;
        for (i, out) in out.each(t) {
            let mut sum = 0.0;
            for d in -r..=r {
                let j = i as i32 + d;
                if j >= 0 && j < n {
                    sum += weights[(d + r) as usize] * signal[j as usize];
                }
            }
            *out = sum;
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n, r) = (&context.stream, 1 << 26, 15);
    let weights = between(stream, 2 * r + 1, 1, 0.0..1.0)?;
    let signal = between(stream, n, 2, -1.0..1.0)?;
    let twin = Twin::new("filter", [n, r], [weights.handle(), signal.handle()]);
    twin.measure(context, n, |math, [out]: &mut [_; 1]| {
        either!(math, filter | filter_fused, (stream, n, r as i32, &weights, &signal, out))
    })
}
