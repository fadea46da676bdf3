//! Sine, cosine, tangent and two inverses.

use core::f32::consts as single;
use core::f64::consts as double;

use super::real::Real;

pub trait Circular: Real {
    /// Up to here, subtracting multiples of `QUARTER_TURN` is accurate enough.
    const MODERATE: Self;
    const TWO_OVER_PI: Self;
    /// Parts that add up to pi / 2.
    const QUARTER_TURN: [Self; 3];
    /// `(sin(r) - r) / r^3` in `r^2`, up to an eighth of a turn.
    const SINE: &[Self];
    /// `cos(r)` in `r^2`.
    const COSINE: &[Self];
}

impl Circular for f32 {
    const MODERATE: f32 = 65536.0;
    const TWO_OVER_PI: f32 = single::FRAC_2_PI;
    const QUARTER_TURN: [f32; 3] = [single::FRAC_PI_2, -4.371139e-8, -1.7151245e-15];
    const SINE: &[f32] = &[-1.6666654e-1, 8.332106e-3, -1.9507801e-4];
    const COSINE: &[f32] = &[1.0, -0.5, 4.166664e-2, -1.3887148e-3, 2.4415389e-5];
}

impl Circular for f64 {
    const MODERATE: f64 = 2147483648.0;
    const TWO_OVER_PI: f64 = double::FRAC_2_PI;
    const QUARTER_TURN: [f64; 3] =
        [double::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
    const SINE: &[f64] = &[
        -0.16666666666666632,
        0.008333333333322488,
        -0.00019841269829855003,
        2.7557313705595354e-6,
        -2.505075996086501e-8,
        1.5896889874154247e-10,
    ];
    const COSINE: &[f64] = &[
        1.0,
        -0.5,
        0.04166666666666659,
        -0.0013888888888872342,
        2.480158728846314e-5,
        -2.755731407917092e-7,
        2.087568849251985e-9,
        -1.1357948720149424e-11,
    ];
}

#[inline]
pub fn sin<F: Circular>(x: F) -> F {
    sin_cos(x).0
}

#[inline]
pub fn cos<F: Circular>(x: F) -> F {
    sin_cos(x).1
}

#[inline]
pub fn tan<F: Circular>(x: F) -> F {
    let (sine, cosine) = sin_cos(x);
    sine / cosine
}

#[inline(always)]
pub fn sin_cos<F: Circular>(x: F) -> (F, F) {
    let (r, quarters) = reduce(x.magnitude());
    let square = r * r;
    let sine = (r * square).fma(square.polynomial(F::SINE), r);
    let cosine = square.polynomial(F::COSINE);
    let (sine, cosine) = if quarters & 1 == 0 { (sine, cosine) } else { (cosine, sine) };
    let sine_flips = (quarters & 2 != 0) != x.is_negative();
    let cosine_flips = quarters.wrapping_add(1) & 2 != 0;
    (if sine_flips { -sine } else { sine }, if cosine_flips { -cosine } else { cosine })
}

/// Splits a non-negative angle into a rest of at most about pi / 4, and whole quarter turns.
#[inline(always)]
fn reduce<F: Circular>(x: F) -> (F, i32) {
    if x > F::MODERATE {
        return reduce_large(x);
    }
    let (turns, quarters) = x.nearest_product(F::TWO_OVER_PI);
    let [high, middle, low] = F::QUARTER_TURN;
    (turns.fma(-low, turns.fma(-middle, turns.fma(-high, x))), quarters)
}

/// The bits of 2 / pi, after one word for the places before the point.
#[rustfmt::skip]
static TWO_OVER_PI_BITS: [u64; 20] = [
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// pi / 4, in units of 2^-64.
const EIGHTH_TURN: u128 = 0xc90fdaa22168c235;

/// Payne and Hanek's reduction, in registers. Of 2 / pi only a window matters: the bits before
/// it add whole turns, and those after it are too small.
#[cold]
#[inline(never)]
fn reduce_large<F: Real>(x: F) -> (F, i32) {
    if x == F::from(f32::INFINITY) {
        return (F::from(f32::NAN), 0);
    }
    let (significand, exponent) = x.decompose();
    let first_bit = (exponent + 62) as usize;
    // The limit is never passed. It spares the bounds checks.
    let (word, shift) = ((first_bit / 64).min(TWO_OVER_PI_BITS.len() - 4), first_bit % 64);
    let product = |i: usize| {
        let (high, low) = (TWO_OVER_PI_BITS[word + i], TWO_OVER_PI_BITS[word + i + 1]);
        u128::from(significand) * u128::from((high << shift) | (low >> 1 >> (63 - shift)))
    };
    // The angle, in units of 2^-128 turns.
    let angle = (product(0) << 64).wrapping_add(product(1)).wrapping_add(product(2) >> 64);
    let quarters = (angle.wrapping_add(1 << 125) >> 126) as i32;
    let rest = (angle << 2) as i128;

    let zeros = (rest.unsigned_abs() | 1).leading_zeros();
    let leading = (rest.unsigned_abs() << zeros) >> 64;
    let radians =
        F::from_u64(((leading * EIGHTH_TURN) >> 64) as u64) * F::power_of_two(-63 - zeros as i32);
    (if rest < 0 { -radians } else { radians }, quarters)
}

/// Beyond this, `asin` and `acos` use the half-angle identity.
const STEEP: f32 = 0.5625;

#[inline(always)]
fn gentle_asin(x: f32) -> f32 {
    const TAIL: &[f32] =
        &[1.666663e-1, 7.502158e-2, 4.422393e-2, 3.4061145e-2, 6.6015585e-3, 4.7631763e-2];
    let square = x * x;
    (x * square).mul_add(square.polynomial(TAIL), x)
}

/// The arcsine of `|x|`, or half its arccosine where it is steep.
#[inline(always)]
fn folded_asin(x: f32) -> (f32, bool) {
    let steep = x.abs() > STEEP;
    (gentle_asin(if steep { x.abs().mul_add(-0.5, 0.5).sqrt() } else { x.abs() }), steep)
}

#[inline]
pub fn asin(x: f32) -> f32 {
    let [high, low, _] = f32::QUARTER_TURN;
    match folded_asin(x) {
        (angle, true) => (angle.mul_add(-2.0, high) + low).copysign(x),
        (angle, false) => angle.copysign(x),
    }
}

#[inline]
pub fn acos(x: f32) -> f32 {
    let [high, low, _] = f32::QUARTER_TURN;
    match folded_asin(x) {
        (angle, true) if x > 0.0 => 2.0 * angle,
        (angle, true) => 2.0 * (high - (angle - low)),
        (angle, false) => high - (angle.copysign(x) - low),
    }
}
