//! Conversions between `f32` and the 16-bit formats.

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
}

/// Converts `f32` to and from the bits of `f16` and `bf16`, with the GPU's own instructions.
///
/// The results are those of the `half` crate, which converts in software there: write
/// `f16::from_bits(x.to_f16_bits())` for a faster `f16::from_f32(x)`. Narrowing rounds to the
/// nearest value, ties to even. A NaN stays a NaN, with any payload.
pub trait HalfBits: sealed::Sealed {
    /// The nearest IEEE 754 binary16 value.
    fn to_f16_bits(self) -> u16;
    /// The value of an IEEE 754 binary16 number.
    fn from_f16_bits(bits: u16) -> Self;
    /// The nearest bfloat16 value.
    fn to_bf16_bits(self) -> u16;
    /// The value of a bfloat16 number.
    fn from_bf16_bits(bits: u16) -> Self;
}

#[cfg(target_arch = "nvptx64")]
macro_rules! convert {
    ($instruction:literal, $from:ident $value:expr => $to:ident) => {{
        let result;
        // SAFETY: the instruction reads one register and writes another.
        unsafe {
            core::arch::asm!(
                concat!($instruction, " {}, {};"),
                out($to) result,
                in($from) $value,
                options(pure, nomem, nostack),
            );
        }
        result
    }};
}

impl HalfBits for f32 {
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn to_f16_bits(self) -> u16 {
        convert!("cvt.rn.f16.f32", reg32 self => reg16)
    }

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline]
    fn to_f16_bits(self) -> u16 {
        let size = self.abs();
        let bits = if size.is_nan() {
            0x7e00
        } else if size < 1024.0 * F16_STEP {
            // The spacing of floats above one half is `F16_STEP`, so the addition rounds.
            (size + 0.5).to_bits() - 0.5f32.to_bits()
        } else {
            shift_to_nearest(size.to_bits() - F16_REBIAS, 13).min(0x7c00)
        };
        (((self.to_bits() >> 16) & 0x8000) | bits) as u16
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn from_f16_bits(bits: u16) -> f32 {
        convert!("cvt.f32.f16", reg16 bits => reg32)
    }

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline]
    fn from_f16_bits(bits: u16) -> f32 {
        let size = match u32::from(bits & 0x7fff) {
            subnormal @ ..0x400 => subnormal as f32 * F16_STEP,
            normal @ ..0x7c00 => f32::from_bits((normal << 13) + F16_REBIAS),
            0x7c00 => f32::INFINITY,
            _ => f32::NAN,
        };
        if bits & 0x8000 == 0 { size } else { -size }
    }

    #[inline(always)]
    fn to_bf16_bits(self) -> u16 {
        #[cfg(target_arch = "nvptx64")]
        if cfg!(warplend_sm = "sm_80") {
            return convert!("cvt.rn.bf16.f32", reg32 self => reg16);
        }
        if self.is_nan() { 0x7fff } else { shift_to_nearest(self.to_bits(), 16) as u16 }
    }

    #[inline(always)]
    fn from_bf16_bits(bits: u16) -> f32 {
        f32::from_bits(u32::from(bits) << 16)
    }
}

/// The smallest positive `f16`.
#[cfg(not(target_arch = "nvptx64"))]
const F16_STEP: f32 = 1.0 / (1 << 24) as f32;

/// The difference between the exponent biases, in the place of an `f32`'s exponent.
#[cfg(not(target_arch = "nvptx64"))]
const F16_REBIAS: u32 = (127 - 15) << 23;

/// Drops low bits, rounding to nearest with ties to even.
#[inline(always)]
fn shift_to_nearest(bits: u32, places: u32) -> u32 {
    let odd = (bits >> places) & 1;
    (bits + (1 << (places - 1)) - 1 + odd) >> places
}
