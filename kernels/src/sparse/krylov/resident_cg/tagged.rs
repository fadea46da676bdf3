//! Numbers that pass between running blocks, with no fence and no flag.

use std::sync::atomic::Ordering::Relaxed;

use warplend::prelude::*;

/// The words that a number takes.
pub const WORDS: usize = 2;

/// An array of `f64`. Each half of a number shares a word with a tag, which tells its reader
/// whether it has arrived. The low halves come first, so that neighbours' accesses coalesce.
#[derive(Clone, Copy)]
pub struct Tagged<'k> {
    halves: [Cells<'k, u64>; WORDS],
}

impl<'k> Tagged<'k> {
    /// Gives all numbers the tag 0. A grid barrier must come before they are used.
    #[inline(always)]
    pub fn clear(t: Thread<'k>, words: Cells<'k, u64>) -> Self {
        let mut index = t.global_index();
        while index < words.len() {
            words.set(index, 0);
            index += t.global_size();
        }
        let len = words.len() / WORDS;
        Self { halves: [words.slice(0, len), words.slice(len, len)] }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.halves[0].len()
    }

    #[inline(always)]
    pub fn write(self, index: usize, tag: u32, value: f64) {
        unroll!(WORDS, |half| {
            let bits = (value.to_bits() >> (32 * half)) as u32;
            // Readers see a swap sooner than a store: on an H100, by about 0.2 us.
            self.halves[half].atomic(index).swap(u64::from(tag) << 32 | u64::from(bits), Relaxed);
        });
    }

    /// The numbers at `indices`, once all of them have this tag.
    ///
    /// The whole warp makes this call. Its lanes leave together, which keeps later shuffles fast.
    #[inline(always)]
    pub fn wait_for<const N: usize>(self, t: Thread, indices: [usize; N], tag: u32) -> [f64; N] {
        const TRIES_PER_POLL: u32 = 16;
        let mut words = [[0; WORDS]; N];
        let mut tries = 0u32;
        loop {
            unroll!(N, |k| unroll!(WORDS, |half| words[k][half] =
                self.halves[half].atomic(indices[k]).load(Relaxed)));
            let mut differences = 0;
            unroll!(N, |k| unroll!(WORDS, |half| differences |=
                (words[k][half] >> 32) as u32 ^ tag));
            if t.warp_all(differences == 0) {
                break;
            }
            tries = tries.wrapping_add(1);
            if tries.is_multiple_of(TRIES_PER_POLL) {
                t.spin();
            }
        }
        let mut numbers = [0.0; N];
        unroll!(N, |k| numbers[k] =
            f64::from_bits(words[k][1] << 32 | u64::from(words[k][0] as u32)));
        numbers
    }
}
