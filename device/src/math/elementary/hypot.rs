//! The length of a hypotenuse, without overflow or underflow on the way.

use super::real::Real;

#[inline]
pub fn hypot<F: Real>(x: F, y: F) -> F {
    let (x, y) = (x.magnitude(), y.magnitude());
    let infinity = F::from(f32::INFINITY);
    if x == infinity || y == infinity {
        return infinity;
    }
    let (long, short) = if x > y { (x, y) } else { (y, x) };
    let moderate = F::BIAS / 3;
    let step = F::BIAS * 3 / 4;
    let exponent = if long > F::power_of_two(moderate) {
        -step
    } else if long < F::power_of_two(-moderate) {
        step
    } else {
        0
    };
    let (long, short) = (long * F::power_of_two(exponent), short * F::power_of_two(exponent));
    long.fma(long, short * short).root() * F::power_of_two(-exponent)
}
