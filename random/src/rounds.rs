//! The function that turns a counter into random bits.

const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
/// The fractions of the golden ratio and of the square root of 3.
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// Philox4x32-10: four random words for each counter and key.
///
/// It is from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
#[inline(always)]
#[must_use]
pub fn philox4x32(counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    let mut words = counter;
    for _ in 0..ROUNDS {
        let [first_low, first_high] = halves(MULTIPLIERS[0].wrapping_mul(words[0].into()));
        let [second_low, second_high] = halves(MULTIPLIERS[1].wrapping_mul(words[2].into()));
        words = [
            second_high ^ words[1] ^ key[0],
            second_low,
            first_high ^ words[3] ^ key[1],
            first_low,
        ];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    words
}

/// The low half, then the high one.
#[inline(always)]
pub(crate) fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
