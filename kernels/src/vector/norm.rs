//! The 2-norm without needless overflow or underflow, by Blue's method: tiny, middling and huge
//! elements go to three sums of squares, each scaled by a power of two.

use super::Real;
use super::plan::Precision;

/// With these, no square leaves the normal range, and a sum of 2^47 squares is finite.
pub(super) struct Ranges {
    pub tiny_below: f64,
    pub tiny_scale: f64,
    pub huge_above: f64,
    pub huge_scale: f64,
}

impl Ranges {
    pub(super) const fn of(precision: Precision) -> Self {
        const fn two_to(exponent: i64) -> f64 {
            f64::from_bits(((1023 + exponent) as u64) << 52)
        }
        let [tiny_below, tiny_scale, huge_above, huge_scale] = match precision {
            Precision::Single => [-50, 90, 40, -88],
            Precision::Double => [-480, 600, 480, -544],
        };
        Self {
            tiny_below: two_to(tiny_below),
            tiny_scale: two_to(tiny_scale),
            huge_above: two_to(huge_above),
            huge_scale: two_to(huge_scale),
        }
    }
}

/// Which of the three sums `x` belongs to, and what it adds. A NaN is middling.
#[inline]
pub(crate) fn square<T: Real>(x: T) -> (usize, T) {
    let ranges = Ranges::of(Precision::of::<T>());
    let (sum, scaled) = if x.abs() < T::from_f64(ranges.tiny_below) {
        (0, x * T::from_f64(ranges.tiny_scale))
    } else if x.abs() > T::from_f64(ranges.huge_above) {
        (2, x * T::from_f64(ranges.huge_scale))
    } else {
        (1, x)
    };
    (sum, scaled * scaled)
}

/// The norm, from the three sums.
#[inline]
pub(crate) fn root<T: Real>(tiny: T, middling: T, huge: T) -> T {
    let ranges = Ranges::of(Precision::of::<T>());
    let (up, down) = (T::from_f64(ranges.tiny_scale), T::from_f64(ranges.huge_scale));
    if huge != T::ZERO {
        (middling * down * down + huge).sqrt() / down
    } else if middling != T::ZERO {
        (tiny / up / up + middling).sqrt()
    } else {
        tiny.sqrt() / up
    }
}
