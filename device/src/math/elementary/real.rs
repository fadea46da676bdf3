//! What lets one algorithm serve `f32` and `f64`.

use core::ops::{Add, Div, Mul, Neg, Sub};

pub trait Real:
    'static
    + Copy
    + PartialOrd
    + From<f32>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The exponent of the largest power of two.
    const BIAS: i32;
    /// Adding this rounds a small number to an integer, and leaves that in the low bits.
    const ROUNDER: Self;

    fn fma(self, factor: Self, addend: Self) -> Self;
    fn magnitude(self) -> Self;
    fn root(self) -> Self;
    fn is_negative(self) -> bool;
    fn from_u64(value: u64) -> Self;
    /// `2^exponent`, which must be a normal number.
    fn power_of_two(exponent: i32) -> Self;
    /// A positive normal number as `significand * 2^exponent`.
    fn decompose(self) -> (u64, i32);
    /// The integer nearest to `self * factor`, which must be below 2^22 (`f32`) or 2^31 (`f64`).
    fn nearest_product(self, factor: Self) -> (Self, i32);

    #[inline(always)]
    fn polynomial(self, coefficients: &[Self]) -> Self {
        let descending = coefficients.iter().rev().copied();
        descending.reduce(|sum, next| sum.fma(self, next)).unwrap_or(Self::from(0.0))
    }
}

macro_rules! real {
    ($float:ident, $bits:ident) => {
        impl Real for $float {
            const BIAS: i32 = Self::MAX_EXP - 1;
            const ROUNDER: Self = 1.5 / Self::EPSILON;

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn is_negative(self) -> bool {
                self.is_sign_negative()
            }

            #[inline(always)]
            fn from_u64(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn power_of_two(exponent: i32) -> Self {
                Self::from_bits(
                    (exponent.wrapping_add(Self::BIAS) as $bits) << (Self::MANTISSA_DIGITS - 1),
                )
            }

            #[inline(always)]
            fn decompose(self) -> (u64, i32) {
                let bits = u64::from(self.to_bits());
                let places = Self::MANTISSA_DIGITS as i32 - 1;
                let significand = (bits & ((1 << places) - 1)) | (1 << places);
                (significand, (bits >> places) as i32 - Self::BIAS - places)
            }

            #[inline(always)]
            fn nearest_product(self, factor: Self) -> (Self, i32) {
                let shifted = self.mul_add(factor, Self::ROUNDER);
                let integer = shifted.to_bits().wrapping_sub(Self::ROUNDER.to_bits());
                (shifted - Self::ROUNDER, integer as i32)
            }
        }
    };
}

real!(f32, u32);
real!(f64, u64);
