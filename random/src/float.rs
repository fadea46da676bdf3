//! Uniform and normal floats.
//!
//! `ln`, `sin` and `cos` round differently on each device, so polynomials in exactly rounded
//! operations stand for them. No product here is followed by a sum, which `fused_math` would
//! change.

use crate::Philox;

/// `f32` or `f64`. The trait is sealed.
pub trait Float: Draws {}

pub(crate) trait Draws: Copy {
    fn draw_uniform(random: &mut Philox) -> Self;
    fn draw_normal_pair(random: &mut Philox) -> [Self; 2];
}

/// `1 / n!`, with the sign that it has in the series of the sine or the cosine.
const fn circular_term(n: usize) -> f64 {
    let mut factorial = 1.0;
    let mut factor = 2;
    while factor <= n {
        factorial *= factor as f64;
        factor += 1;
    }
    if n % 4 < 2 { 1.0 / factorial } else { -1.0 / factorial }
}

/// An array of constants, each computed from its index.
macro_rules! series {
    ($float:ident, $terms:expr, |$index:ident| $term:expr) => {
        const {
            let mut terms = [0.0; $terms];
            let mut $index = 0;
            while $index < $terms {
                terms[$index] = $term as $float;
                $index += 1;
            }
            terms
        }
    };
}

/// `logarithm` gives two factors of `-2 ln(x)`, for `x` from `1 / sqrt(2)` to `sqrt(2)`. `sine` and
/// `cosine` are polynomials in the angle's square, the first without its leading one. Each leaves
/// out less than an ulp.
macro_rules! float {
    (
        $module:ident: $float:ident, $word:ident, $signed:ident, $next:ident,
        sine: $sine:expr,
        cosine: $cosine:expr,
        logarithm: |$x:ident| $factors:expr
    ) => {
        mod $module {
            use core::$float::consts::{FRAC_1_SQRT_2, FRAC_PI_4, LN_2};

            use super::*;

            const DIGITS: u32 = <$float>::MANTISSA_DIGITS;
            /// One over the number of different words.
            const WORD_STEP: $float = 0.5 / ((1 as $word) << (<$word>::BITS - 1)) as $float;

            #[inline(always)]
            fn polynomial<const N: usize>(x: $float, ascending: [$float; N]) -> $float {
                let mut sum = ascending[N - 1];
                for index in 1..N {
                    sum = sum.mul_add(x, ascending[N - 1 - index]);
                }
                sum
            }

            #[inline(always)]
            fn logarithm($x: $float) -> [$float; 2] {
                $factors
            }

            /// `sqrt(-2 ln(u))`, for the middle `u` of the word's share of 0 to 1.
            #[inline(always)]
            fn radius(word: $word) -> $float {
                let bits = (word as $float).mul_add(WORD_STEP, 0.5 * WORD_STEP).to_bits();
                // The exponent stays at its place in the bits, which spares a shift.
                let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) & (!0 << (DIGITS - 1));
                let near_one = <$float>::from_bits(bits.wrapping_sub(exponent));
                let [first, second] = logarithm(near_one);
                let whole = exponent as $signed as $float * (-2.0 * LN_2 * <$float>::EPSILON);
                first.mul_add(second, whole).sqrt()
            }

            /// A point on the unit circle. The word gives an angle in a quarter around one of the
            /// half axes, and its lowest two bits choose which.
            #[inline(always)]
            fn direction(word: $word) -> [$float; 2] {
                let angle = word as $signed as $float * (2.0 * WORD_STEP * FRAC_PI_4);
                let square = angle * angle;
                let sine = (angle * square).mul_add(polynomial(square, $sine), angle);
                let cosine = polynomial(square, $cosine);
                let cosine = if word & 2 == 0 { cosine } else { -cosine };
                if word & 1 == 0 { [cosine, sine] } else { [sine, cosine] }
            }

            impl Float for $float {}

            impl Draws for $float {
                #[inline(always)]
                fn draw_uniform(random: &mut Philox) -> Self {
                    (random.$next() >> (<$word>::BITS - DIGITS)) as Self * (0.5 * Self::EPSILON)
                }

                #[inline(always)]
                fn draw_normal_pair(random: &mut Philox) -> [Self; 2] {
                    let radius = radius(random.$next());
                    let [x, y] = direction(random.$next());
                    [radius * x, radius * y]
                }
            }
        }
    };
}

// These are fits with the least largest error. That of the logarithm spares the GPU a division.
float!(single: f32, u32, i32, next_u32,
    sine: [-0.16666655, 0.008332161, -0.00019515285],
    cosine: [1.0, -0.49999884, 0.04165578, -0.0013591853],
    logarithm: |x| {
    let terms = [
        -2.0, 0.99999994, -0.6666734, 0.50002295, -0.399441, 0.33176976, -0.29669574, 0.28319293,
        -0.17574531,
    ];
    [x - 1.0, polynomial(x - 1.0, terms)]
});

float!(double: f64, u64, i64, next_u64,
    sine: series!(f64, 8, |k| circular_term(2 * k + 3)),
    cosine: series!(f64, 9, |k| circular_term(2 * k)),
    logarithm: |x| {
    // ln(x) is 2 atanh(ratio).
    let ratio = (x - 1.0) / (x + 1.0);
    [ratio, polynomial(ratio * ratio, series!(f64, 10, |k| -4.0 / (2 * k + 1) as f64))]
});
