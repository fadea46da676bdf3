//! Compares two outputs on the device, element by element.

use warplend::prelude::*;

use super::Float4;
use crate::harness::{Result, ensure};

const THREADS: usize = 1 << 16;

/// Each thread's largest difference, and largest expected magnitude. A NaN is infinitely far off.
// The judge must not share a fault of the optimiser with the kernels that it judges.
#[kernel(optimise = false, instances(T = [f32, f64, u32]))]
fn extremes<T: Pod + Into<f64>>(t: Thread, ours: &[T], expected: &[T], found: Disjoint<[f64; 2]>) {
    for (first, [error, scale]) in found.each(t) {
        for i in (first..ours.len()).step_by(THREADS) {
            let (ours, expected): (f64, f64) = (ours[i].into(), expected[i].into());
            let difference = (ours - expected).abs();
            *error = if difference.is_nan() { f64::INFINITY } else { error.max(difference) };
            *scale = scale.max(expected.abs());
        }
    }
}

type Extremes = DeviceBuffer<[f64; 2]>;

/// An element that is made of numbers of one type.
pub trait Output: Pod {
    fn compare(stream: &Stream, pair: [&DeviceBuffer<Self>; 2], found: &mut Extremes)
    -> Result<()>;
}

macro_rules! outputs {
    ($($element:ty => $number:ty),*) => {$(
        impl Output for $element {
            fn compare(
                stream: &Stream,
                pair: [&DeviceBuffer<Self>; 2],
                found: &mut Extremes,
            ) -> Result<()> {
                let [ours, expected] = pair.map(|buffer| buffer.view(..).cast::<$number>());
                extremes(stream, THREADS, &ours?, &expected?, found)?;
                Ok(())
            }
        }
    )*};
}

outputs!(f32 => f32, f64 => f64, u32 => u32, Float4 => f32, [f32; 6] => f32, [u32; 8] => u32);

/// `tolerance` is a fraction of the largest expected number.
pub fn check_agreement<T: Output>(
    stream: &Stream,
    ours: &DeviceBuffer<T>,
    expected: &DeviceBuffer<T>,
    tolerance: f64,
) -> Result<()> {
    let mut found = stream.zeros(THREADS)?;
    T::compare(stream, [ours, expected], &mut found)?;
    let found = stream.to_vec(&found)?;
    let [error, scale] = [0, 1].map(|k| found.iter().map(|it| it[k]).fold(0.0, f64::max));
    ensure!(scale > 0.0 && scale.is_finite(), "the baseline's largest result is {scale}");
    ensure!(error <= tolerance * scale, "results up to {scale} differ by up to {error}");
    Ok(())
}
