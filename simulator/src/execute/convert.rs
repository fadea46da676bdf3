//! `cvt`, and rounding to each float format.

use super::float::{flush, saturate};
use crate::instruction::Conversion;
use crate::types::{Format, Rounding, Type, low_bits};

pub fn evaluate(conversion: Conversion, source: u64) -> u64 {
    let Conversion { to, from, rounding, is_whole, options } = conversion;
    // In a conversion, `.ftz` applies only to the side that is `f32`.
    let flushed = |format, bits| flush(format, bits, options.flushes && format == Format::F32);
    let float = |format| {
        let value = to_f64(format, flushed(format, source));
        if is_whole { round_to_whole(value, rounding) } else { value }
    };
    match (from, to) {
        (Type::Float(from), Type::Float(to)) => {
            flushed(to, from_f64(to, saturate(float(from), options.saturates), rounding))
        }
        // NaN gives zero only between narrow types. Rust's `as` has to test for it.
        (Type::Float(from), _) if float(from).is_nan() => match from.bits().max(to.bits()) {
            64 => to.integer(1 << (to.bits() - 1)) as u64,
            _ => 0,
        },
        (Type::Float(from), _) => to.saturate(float(from) as i128) as u64,
        (_, Type::Float(to)) => {
            let value = from.integer(source);
            let value = if options.saturates { value.clamp(0, 1) } else { value };
            encode(to, value < 0, value.unsigned_abs() as u64, 0, rounding)
        }
        _ if options.saturates => to.saturate(from.integer(source)) as u64,
        _ => to.integer(from.integer(source) as u64) as u64,
    }
}

fn round_to_whole(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::NearestEven => value.round_ties_even(),
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

/// The value of a float's bits. `f64` holds that of every format exactly.
pub fn to_f64(format: Format, bits: u64) -> f64 {
    match format {
        Format::F64 => f64::from_bits(bits),
        Format::F32 => f32::from_bits(bits as u32).into(),
        Format::Bf16 => f32::from_bits((bits as u32) << 16).into(),
        Format::F16 => {
            let magnitude = match (bits & 0x7FFF).cmp(&format.infinity()) {
                std::cmp::Ordering::Greater => f64::NAN,
                std::cmp::Ordering::Equal => f64::INFINITY,
                std::cmp::Ordering::Less => {
                    let (significand, exponent) = decode(format, bits);
                    significand as f64 * 2f64.powi(exponent)
                }
            };
            if bits & format.sign_bit() == 0 { magnitude } else { -magnitude }
        }
    }
}

pub fn from_f64(format: Format, value: f64, rounding: Rounding) -> u64 {
    if format == Format::F64 {
        value.to_bits()
    } else if value.is_nan() {
        // The GPU's one NaN has every bit set but the sign.
        format.sign_bit() - 1
    } else if value.is_infinite() {
        format.infinity() | if value < 0.0 { format.sign_bit() } else { 0 }
    } else {
        let (significand, exponent) = decode(Format::F64, value.to_bits());
        encode(format, value.is_sign_negative(), significand, exponent, rounding)
    }
}

/// The power of two that is the format's least positive number.
fn least_exponent(format: Format) -> i32 {
    let bias = (format.infinity() >> format.fraction_bits()) as i32 / 2;
    1 - bias - format.fraction_bits() as i32
}

/// A finite number's magnitude, as `significand * 2^exponent`.
fn decode(format: Format, bits: u64) -> (u64, i32) {
    let fraction = bits & low_bits(format.fraction_bits());
    match (bits & format.infinity()) >> format.fraction_bits() {
        0 => (fraction, least_exponent(format)),
        field => {
            (fraction | 1 << format.fraction_bits(), least_exponent(format) + field as i32 - 1)
        }
    }
}

/// Rounds `significand * 2^exponent`.
fn encode(format: Format, negative: bool, significand: u64, exponent: i32, mode: Rounding) -> u64 {
    let sign = if negative { format.sign_bit() } else { 0 };
    let Some(top_bit) = significand.checked_ilog2() else { return sign };
    // The power of two of the last digit that is kept.
    let last =
        (exponent + top_bit as i32 - format.fraction_bits() as i32).max(least_exponent(format));
    // In fixed point, with the digits that are dropped in the low half. Beyond 64 places it only
    // matters that they are not all zero.
    let scaled = match last - exponent {
        dropped @ ..=64 => u128::from(significand) << (64 - dropped),
        _ => 1,
    };
    let (kept, rest) = ((scaled >> 64) as u64, scaled as u64);
    let is_outward = mode == if negative { Rounding::Down } else { Rounding::Up };
    let rounds_up = match mode {
        Rounding::NearestEven => rest > 1 << 63 || rest == 1 << 63 && kept % 2 == 1,
        _ => is_outward && rest != 0,
    };
    // The leading digit, and a carry out of the fraction, add themselves to the exponent's field.
    let field = (last - least_exponent(format)) as u64;
    let magnitude = (field << format.fraction_bits()) + kept + u64::from(rounds_up);
    let can_overflow = is_outward || mode == Rounding::NearestEven;
    sign | magnitude.min(format.infinity() - u64::from(!can_overflow))
}
