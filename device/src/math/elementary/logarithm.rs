//! Logarithms of `f32`, with no division.

use core::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::real::Real;

/// `(ln(1 + f) - f) / f^2`, for `1 + f` within a factor of sqrt(2) of 1.
const TAIL: &[f32] = &[
    -4.9999988e-1,
    3.3333325e-1,
    -2.5001597e-1,
    2.0001991e-1,
    -1.6608846e-1,
    1.4181519e-1,
    -1.3244288e-1,
    1.2906152e-1,
    -7.620772e-2,
];

#[inline]
pub fn ln(x: f32) -> f32 {
    logarithm(x, |exponent, f, tail| exponent.mul_add(LN_2, f + tail))
}

#[inline]
pub fn log2(x: f32) -> f32 {
    const LOG2_E_REST: f32 = 1.925963e-8;
    logarithm(x, |exponent, f, tail| {
        exponent + f.mul_add(LOG2_E, f.mul_add(LOG2_E_REST, tail * LOG2_E))
    })
}

#[inline]
pub fn log10(x: f32) -> f32 {
    const LOG10_E_REST: f32 = -1.010305e-8;
    const LOG10_2_REST: f32 = -1.4320989e-8;
    logarithm(x, |exponent, f, tail| {
        let small = exponent.mul_add(LOG10_2_REST, f.mul_add(LOG10_E_REST, tail * LOG10_E));
        exponent.mul_add(LOG10_2, f.mul_add(LOG10_E, small))
    })
}

/// Calls `combine(exponent, f, tail)`, where `ln(x) = exponent * ln(2) + f + tail`.
#[inline(always)]
fn logarithm(x: f32, combine: impl Fn(f32, f32, f32) -> f32) -> f32 {
    let subnormal = x < f32::MIN_POSITIVE;
    let (normal, offset) = if subnormal { (x * f32::power_of_two(23), -23) } else { (x, 0) };
    let exponent = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(normal.to_bits().wrapping_sub((exponent << 23) as u32)) - 1.0;
    let result = combine((exponent + offset) as f32, f, f * f.polynomial(TAIL) * f);
    // Infinity and NaN stay, and a negative number gives NaN.
    let is_special = normal.to_bits() >= f32::INFINITY.to_bits();
    let result = if is_special { normal.mul_add(f32::INFINITY, f32::INFINITY) } else { result };
    if normal == 0.0 { f32::NEG_INFINITY } else { result }
}
