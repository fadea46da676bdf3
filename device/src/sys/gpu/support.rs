//! What a GPU build needs and `core` does not supply.

/// Compiles only for a static that cannot change.
pub fn is_immutable<T: core::marker::Freeze + ?Sized>(_: &T) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, len: usize) -> i32 {
    for index in 0..len {
        // SAFETY: the caller gives `len` bytes of each. Volatile reads cannot become a `memcmp`.
        let (a, b) = unsafe { (a.add(index).read_volatile(), b.add(index).read_volatile()) };
        if a != b {
            return i32::from(a) - i32::from(b);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    let mut len = 0;
    // SAFETY: the caller gives a string that ends with a NUL.
    while unsafe { text.add(len).read_volatile() } != 0 {
        len += 1;
    }
    len
}

// The compiler puts calls to these in the place of what LLVM lowers wrongly, or not at all.
pub use libm::{fmod, fmodf};

pub fn f64_to_u128(x: f64) -> u128 {
    let bits = x.to_bits();
    let bias = 1075;
    let (significand, exponent) =
        (u128::from(bits & ((1 << 52) - 1) | 1 << 52), (bits >> 52) as u32);
    match x {
        _ if x >= u128::MAX as f64 => u128::MAX,
        _ if x >= (1u64 << 52) as f64 => significand << (exponent - bias),
        _ => u128::from(x as u64),
    }
}

pub fn f64_to_i128(x: f64) -> i128 {
    let size = f64_to_u128(x.abs());
    if x < 0.0 {
        size.min(1 << 127).wrapping_neg() as i128
    } else {
        size.min(i128::MAX as u128) as i128
    }
}

/// The leading 64 bits, with the lowest set if any after them is, and the power of two they lack.
fn leading_bits(x: u128) -> (u64, u32) {
    let shift = 64u32.saturating_sub(x.leading_zeros());
    ((x >> shift) as u64 | u64::from(x & ((1 << shift) - 1) != 0), shift)
}

pub fn u128_to_f64(x: u128) -> f64 {
    let (bits, shift) = leading_bits(x);
    bits as f64 * f64::from_bits(u64::from(1023 + shift) << 52)
}

pub fn u128_to_f32(x: u128) -> f32 {
    let (bits, shift) = leading_bits(x);
    bits as f32 * f32::from_bits((127 + shift) << 23)
}
