//! Float arithmetic.
//!
//! It is done in `f64`. That has more than twice the digits of the narrower formats, so for
//! `+ - * /` and the square root, rounding a second time gives the correctly rounded result.

use super::convert::{from_f64, to_f64};
use crate::instruction::{Float, FloatOptions};
use crate::types::{Format, Rounding};

pub fn evaluate(operation: Float, format: Format, options: FloatOptions, sources: [u64; 4]) -> u64 {
    let sources = sources.map(|bits| flush(format, bits, options.flushes));
    let [a, b, c, _] = sources.map(|bits| to_f64(format, bits));
    let sign = format.sign_bit();
    let result = match operation {
        Float::Absolute => return sources[0] & !sign,
        Float::Negate => return sources[0] ^ sign,
        // Unlike Rust's, its first operand gives the sign.
        Float::CopySign => return sources[0] & sign | sources[1] & !sign,
        Float::Add => a + b,
        Float::Subtract => a - b,
        Float::Multiply => a * b,
        Float::Divide => a / b,
        Float::MultiplyAdd if format == Format::F32 => {
            (a as f32).mul_add(b as f32, c as f32).into()
        }
        Float::MultiplyAdd => a.mul_add(b, c),
        Float::Extreme { keeps_nan: true, .. } if a.is_nan() || b.is_nan() => f64::NAN,
        Float::Extreme { .. } if a.is_nan() => b,
        Float::Extreme { .. } if b.is_nan() => a,
        // The total order puts -0 below +0, as the GPU does.
        Float::Extreme { is_maximum, .. } if a.total_cmp(&b).is_gt() == is_maximum => a,
        Float::Extreme { .. } => b,
        Float::Function(function) => function(a),
    };
    let result = saturate(result, options.saturates);
    flush(format, from_f64(format, result, Rounding::NearestEven), options.flushes)
}

/// In global memory, an atomic addition of `f32` flushes subnormal numbers.
pub fn atomic_sum(format: Format, is_global: bool, a: u64, b: u64) -> u64 {
    let options = FloatOptions { flushes: is_global && format == Format::F32, saturates: false };
    evaluate(Float::Add, format, options, [a, b, 0, 0])
}

/// If `flushes`, turns a subnormal number into a zero of its sign.
pub fn flush(format: Format, bits: u64, flushes: bool) -> u64 {
    if flushes && bits & format.infinity() == 0 { bits & format.sign_bit() } else { bits }
}

/// If `saturates`, clamps to `0.0..=1.0`. NaN gives zero.
pub fn saturate(value: f64, saturates: bool) -> f64 {
    match saturates {
        true if value > 0.0 => value.min(1.0),
        true => 0.0,
        false => value,
    }
}
