//! Horner's rule over a by-value array, to a degree that only the launch knows.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::between;
use crate::twins::{Times, Twin, also_fused, either};

also_fused! {
    polynomial_fused,
    #[kernel]
    fn polynomial(t: Thread, coefficients: [f32; 32], degree: usize, x: &[f32], y: Disjoint<f32>) {
        for (i, y) in y.each(t) {
            let mut value = 0.0;
            for k in (0..=degree).rev() {
                value = value * x[i] + coefficients[k];
            }
            *y = value;
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n, degree) = (&context.stream, 1 << 27, 21);
    let coefficients = std::array::from_fn(|k| 1.0 / (k + 1) as f32);
    let x = between(stream, n, 1, -1.0..1.0)?;
    Twin::new("polynomial", [n, degree], [x.handle()]).measure(
        context,
        n,
        |math, [y]: &mut [_; 1]| {
            either!(math, polynomial | polynomial_fused, (stream, n, coefficients, degree, &x, y))
        },
    )
}
