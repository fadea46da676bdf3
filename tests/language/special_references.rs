//! The error function and the gamma function in big floats, from their series.

use astro_float::{BigFloat, Consts, RoundingMode::ToEven};

/// Enough for `1 - erf(9)` to keep 64 of them.
const BITS: usize = 256;

fn big(x: impl Into<f64>) -> BigFloat {
    BigFloat::from_f64(x.into(), BITS)
}

/// `2 / sqrt(pi) * exp(-x^2) * (x + 2 x^3 / 3 + 4 x^5 / 15 + ..)`, for `x` up to 10 in size.
pub fn erf(x: &BigFloat, cache: &mut Consts) -> BigFloat {
    let square = x.mul(x, BITS, ToEven);
    let mut term = x.mul(&big(2), BITS, ToEven);
    let mut sum = term.clone();
    for n in 1..400 {
        term = term.mul(&square, BITS, ToEven).div(&big(f64::from(n) + 0.5), BITS, ToEven);
        sum = sum.add(&term, BITS, ToEven);
    }
    let root_of_pi = cache.pi(BITS, ToEven).sqrt(BITS, ToEven);
    sum.div(&square.exp(BITS, ToEven, cache).mul(&root_of_pi, BITS, ToEven), BITS, ToEven)
}

pub fn erfc(x: &BigFloat, cache: &mut Consts) -> BigFloat {
    big(1).sub(&erf(x, cache), BITS, ToEven)
}

/// `ln(gamma(x + 300))` by Stirling's series, and `gamma(x + 300) / gamma(x)`.
fn shifted_gamma(x: &BigFloat, cache: &mut Consts) -> [BigFloat; 2] {
    let shifted = |by: i32| x.add(&big(by), BITS, ToEven);
    let ratio = (0..300).fold(big(1), |product, k| product.mul(&shifted(k), BITS, ToEven));
    let z = shifted(300);
    let two_pi = cache.pi(BITS, ToEven).mul(&big(2), BITS, ToEven);
    let mut sum = (z.sub(&big(0.5), BITS, ToEven).mul(&z.ln(BITS, ToEven, cache), BITS, ToEven))
        .add(&two_pi.sqrt(BITS, ToEven).ln(BITS, ToEven, cache), BITS, ToEven)
        .sub(&z, BITS, ToEven);
    for (power, factor) in [(1, 12), (3, -360), (5, 1260), (7, -1680)] {
        let divisor = z.powi(power, BITS, ToEven).mul(&big(factor), BITS, ToEven);
        sum = sum.add(&divisor.reciprocal(BITS, ToEven), BITS, ToEven);
    }
    [sum, ratio]
}

pub fn gamma(x: &BigFloat, cache: &mut Consts) -> BigFloat {
    let [logarithm, ratio] = shifted_gamma(x, cache);
    logarithm.exp(BITS, ToEven, cache).div(&ratio, BITS, ToEven)
}

pub fn ln_gamma(x: &BigFloat, cache: &mut Consts) -> BigFloat {
    let [logarithm, ratio] = shifted_gamma(x, cache);
    logarithm.sub(&ratio.abs().ln(BITS, ToEven, cache), BITS, ToEven)
}
