//! The assignment step of k-means, with sizes that only the launch knows.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::whole_numbers;
use crate::twins::{Times, Twin, also_fused, either};

also_fused! {
    kmeans_fused,
    #[kernel]
    fn kmeans(t: Thread, k: usize, dim: usize, points: &[f32], centres: &[f32], labels: Disjoint<u32>) {
        for (i, label) in labels.each(t) {
            let (mut best, mut nearest) = (f32::INFINITY, 0);
            for c in 0..k {
                let mut distance = 0.0;
                for d in 0..dim {
                    let difference = points[i * dim + d] - centres[c * dim + d];
                    distance += difference * difference;
                }
                if distance < best {
                    best = distance;
                    nearest = c;
                }
            }
            *label = nearest as u32;
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n, k, dim) = (&context.stream, 1 << 21, 50, 11);
    // Nothing is rounded, so fused products choose the same centres.
    let (points, centres) =
        (whole_numbers(stream, n * dim, 1)?, whole_numbers(stream, k * dim, 2)?);
    let twin = Twin::new("kmeans", [n, k, dim], [points.handle(), centres.handle()]);
    twin.tolerance(0.0).measure(context, n, |math, [labels]: &mut [_; 1]| {
        either!(math, kmeans | kmeans_fused, (stream, n, k, dim, &points, &centres, labels))
    })
}
