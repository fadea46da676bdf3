//! The prices of European options: elementary functions, and two outputs.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::between;
use crate::twins::{Times, Twin, also_fused, either};

#[rustfmt::skip]
fn cnd(d: f32) -> f32 {
    let k = 1.0 / (1.0 + 0.2316419 * d.abs());
    let poly = k * (0.31938153 + k * (-0.35656378 + k * (1.7814779 + k * (-1.8212560 + k * 1.3302744))));
    let tail = 0.39894228 * (-0.5 * d * d).exp() * poly;
    if d > 0.0 { 1.0 - tail } else { tail }
}

also_fused! {
    blackscholes_fused,
    #[kernel]
    fn blackscholes(t: Thread, spot: &[f32], strike: &[f32], years: &[f32], r: f32, v: f32, call: Disjoint<f32>, put: Disjoint<f32>) {
        for ((i, call), (_, put)) in call.each(t).zip(put.each(t)) {
            let (s, x, y) = (spot[i], strike[i], years[i]);
            let vol = v * y.sqrt();
            let d1 = ((s / x).ln() + (r + 0.5 * v * v) * y) / vol;
            let (n1, n2) = (cnd(d1), cnd(d1 - vol));
            let discounted = x * (-r * y).exp();
            *call = s * n1 - discounted * n2;
            *put = discounted * (1.0 - n2) - s * (1.0 - n1);
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 1 << 27);
    let spot = between(stream, n, 1, 5.0..30.0)?;
    let strike = between(stream, n, 2, 1.0..100.0)?;
    let years = between(stream, n, 3, 0.25..10.0)?;
    let twin = Twin::new("blackscholes", [n], [spot.handle(), strike.handle(), years.handle()]);
    twin.measure(context, n, |math, [call, put]: &mut [_; 2]| {
        either!(
            math,
            blackscholes | blackscholes_fused,
            (stream, n, &spot, &strike, &years, 0.02, 0.3, call, put)
        )
    })
}
