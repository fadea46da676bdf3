//! Exponentials and the hyperbolic tangent.

use core::f32::consts as single;
use core::f64::consts as double;

use super::real::Real;

pub trait Exponential: Real {
    /// Beyond this, even `exp2` is zero or infinite.
    const LIMIT: Self;
    const LOG2_E: Self;
    /// Parts that add up to ln 2.
    const LN_2: [Self; 2];
    /// `exp(r)`, for `|r|` up to ln(2) / 2.
    const SERIES: &[Self];
}

impl Exponential for f32 {
    const LIMIT: f32 = 160.0;
    const LOG2_E: f32 = single::LOG2_E;
    const LN_2: [f32; 2] = [single::LN_2, -1.9046542e-9];
    const SERIES: &[f32] =
        &[1.0, 1.0, 4.9999994e-1, 1.6666521e-1, 4.166826e-2, 8.368675e-3, 1.3821396e-3];
}

impl Exponential for f64 {
    const LIMIT: f64 = 1100.0;
    const LOG2_E: f64 = double::LOG2_E;
    const LN_2: [f64; 2] = [double::LN_2, 2.3190468138462996e-17];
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
}

#[inline]
pub fn exp<F: Exponential>(x: F) -> F {
    let x = limited(x);
    let (doublings, exponent) = x.nearest_product(F::LOG2_E);
    let [high, low] = F::LN_2;
    scaled_exp(doublings.fma(-low, doublings.fma(-high, x)), exponent)
}

#[inline]
pub fn exp2<F: Exponential>(x: F) -> F {
    let x = limited(x);
    let (doublings, exponent) = x.nearest_product(F::from(1.0));
    scaled_exp((x - doublings) * F::LN_2[0], exponent)
}

/// Keeps a NaN.
#[inline(always)]
fn limited<F: Exponential>(x: F) -> F {
    let x = if x > F::LIMIT { F::LIMIT } else { x };
    if x < -F::LIMIT { -F::LIMIT } else { x }
}

/// `exp(r) * 2^exponent`. Scaling in two steps makes overflow and subnormal results come out right.
#[inline(always)]
fn scaled_exp<F: Exponential>(r: F, exponent: i32) -> F {
    let half = exponent >> 1;
    r.polynomial(F::SERIES) * F::power_of_two(half) * F::power_of_two(exponent - half)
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
        (exp(2.0 * size) + 1.0).recip().mul_add(-2.0, 1.0)
    };
    result.copysign(x)
}
