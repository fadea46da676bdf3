//! The two 16-bit float formats, held as bits.

use crate::HalfBits;

/// A 16-bit float format: [`F16`] or [`Bf16`].
///
/// Values are plain `u16` bits, or two to a `u32` with the first in the low half, as the tensor
/// cores take them. Conversions round to nearest, ties to even, alike on the CPU and the GPU.
pub trait Float16: sealed::Format + Copy + 'static {
    /// The exact value of `bits`.
    fn widen(bits: u16) -> f32;

    /// The bits of the nearest value.
    fn narrow(value: f32) -> u16;

    /// Narrows two values into one word.
    #[inline(always)]
    fn narrow_pair([low, high]: [f32; 2]) -> u32 {
        #[cfg(all(target_arch = "nvptx64", warplend_sm = "sm_80"))]
        {
            let pair;
            // SAFETY: arithmetic on registers.
            unsafe {
                by_format!(Self, |format| core::arch::asm!(
                    concat!("cvt.rn.", format!(), "x2.f32 {}, {}, {};"),
                    out(reg32) pair, in(reg32) high, in(reg32) low, options(pure, nomem, nostack)
                ))
            };
            pair
        }
        #[cfg(not(all(target_arch = "nvptx64", warplend_sm = "sm_80")))]
        {
            u32::from(Self::narrow(low)) | u32::from(Self::narrow(high)) << 16
        }
    }

    /// Widens the two values of one word.
    #[inline(always)]
    fn widen_pair(pair: u32) -> [f32; 2] {
        [Self::widen(pair as u16), Self::widen((pair >> 16) as u16)]
    }
}

pub(super) mod sealed {
    pub trait Format {
        const IS_BF16: bool;
    }
}

/// IEEE half precision: 5 exponent bits and 10 fraction bits.
#[derive(Clone, Copy, Debug)]
pub struct F16;

/// bfloat16: the upper half of an `f32`.
#[derive(Clone, Copy, Debug)]
pub struct Bf16;

impl sealed::Format for F16 {
    const IS_BF16: bool = false;
}

impl sealed::Format for Bf16 {
    const IS_BF16: bool = true;
}

impl Float16 for Bf16 {
    #[inline(always)]
    fn widen(bits: u16) -> f32 {
        f32::from_bf16_bits(bits)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u16 {
        value.to_bf16_bits()
    }
}

impl Float16 for F16 {
    #[inline(always)]
    fn widen(bits: u16) -> f32 {
        f32::from_f16_bits(bits)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u16 {
        value.to_f16_bits()
    }
}
