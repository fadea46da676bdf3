//! Exponentials and the hyperbolic tangent.

use core::f32::consts as single;
use core::f64::consts as double;

use super::real::Real;
use crate::FloatExt;

/// The special function unit does the last step, on an argument that has lost nothing.
#[inline]
pub fn expf(x: f32) -> f32 {
    const LOG2_E_REST: f32 = 1.925963e-8;
    let (doublings, scale) =
        doublings((x - 0.5 * single::LN_2).max(-87.0).min(88.0), single::LOG2_E);
    x.mul_add(LOG2_E_REST, x.mul_add(single::LOG2_E, -doublings)).fast_exp2() * scale
}

#[inline]
pub fn exp2f(x: f32) -> f32 {
    let (doublings, scale) = doublings((x - 0.5).max(-126.0).min(127.0), 1.0);
    (x - doublings).fast_exp2() * scale
}

/// The integer nearest to `x * factor`, and 2 to that power, which must be a normal number.
///
/// The callers aim half below, since the unit is most precise from 0 to 1. What is left of an extreme
/// argument, or a NaN, goes to the unit too.
#[inline(always)]
fn doublings(x: f32, factor: f32) -> (f32, f32) {
    const BIASED_ROUNDER: f32 = f32::ROUNDER + f32::BIAS as f32;
    let shifted = x.mul_add(factor, BIASED_ROUNDER);
    (shifted - BIASED_ROUNDER, f32::from_bits(shifted.to_bits() << 23))
}

#[inline]
pub fn exp(x: f64) -> f64 {
    const LN_2_REST: f64 = 2.3190468138462996e-17;
    let x = limited(x);
    let (doublings, exponent) = x.nearest_product(double::LOG2_E);
    scaled_exp(doublings.mul_add(-LN_2_REST, doublings.mul_add(-double::LN_2, x)), exponent)
}

#[inline]
pub fn exp2(x: f64) -> f64 {
    let x = limited(x);
    let (doublings, exponent) = x.nearest_product(1.0);
    scaled_exp((x - doublings) * double::LN_2, exponent)
}

/// Beyond the limit, even `exp2` is zero or infinite. A NaN stays.
#[inline(always)]
fn limited(x: f64) -> f64 {
    x.clamp(-1100.0, 1100.0)
}

/// `exp(r) * 2^exponent`. Scaling in two steps makes overflow and subnormal results come out right.
#[inline(always)]
fn scaled_exp(r: f64, exponent: i32) -> f64 {
    /// `exp(r)`, for `|r|` up to ln(2) / 2.
    const SERIES: &[f64] = &[
        1.0,
        1.0,
        0.5000000000000011,
        0.16666666666666444,
        0.04166666666652682,
        0.008333333333474535,
        0.001388888894439357,
        0.00019841269549418885,
        2.4801492393142222e-5,
        2.7557548486790325e-6,
        2.7630477234446776e-7,
        2.501192236713579e-8,
    ];
    let half = exponent >> 1;
    r.polynomial(SERIES) * f64::power_of_two(half) * f64::power_of_two(exponent - half)
}

#[inline]
pub fn tanh(x: f32) -> f32 {
    /// `(tanh(x) - x) / x^3` in `x^2`.
    const TAIL: &[f32] = &[-3.3333284e-1, 1.3331486e-1, -5.3743172e-2, 2.0649709e-2, -5.716203e-3];
    let size = x.abs();
    let result = if size < 0.625 {
        let square = size * size;
        (size * square).mul_add(square.polynomial(TAIL), size)
    } else {
        (expf(2.0 * size) + 1.0).recip().mul_add(-2.0, 1.0)
    };
    result.copysign(x)
}
