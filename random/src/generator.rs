//! A sequence of random words, and the draws that are made of them.

use core::ops::RangeBounds;

use crate::rounds::{halves, philox4x32};
use crate::{Float, Integer, integer};

/// A generator for one of the 2^64 independent sequences of random words that a seed has.
///
/// Make one where it is needed, with the index of the element as its sequence, and keep no state
/// between launches. For new numbers in each launch, pass a step's number to
/// [`at_step`](Self::at_step).
///
/// # Examples
/// ```
/// use warplend_random::Philox;
///
/// let kick = |particle, step| Philox::new(42, particle).at_step(step).normal::<f32>();
/// assert_eq!(kick(7, 0), kick(7, 0));
/// assert_ne!(kick(7, 0), kick(8, 0));
/// assert_ne!(kick(7, 0), kick(7, 1));
/// ```
///
/// # Cost
/// It lives in a few registers, with no device memory and no launch to set it up.
/// [`new`](Self::new) and `at_step` compute no words. Words are made four at a time, so four
/// uniform `f32`s from one generator cost little more than one. A
/// [`normal_pair`](Self::normal_pair) costs the same as one [`normal`](Self::normal).
#[derive(Clone, Debug)]
pub struct Philox {
    seed: u64,
    sequence: u64,
    /// The number of the next group of four words.
    group: u64,
    /// The unused words come first. Moving them up keeps them in registers, as an index would not.
    words: [u32; 4],
    unused: u32,
}

impl Philox {
    /// The start of a sequence.
    ///
    /// Its `n`th four words are [`philox4x32`] of the counter `[n, sequence]` and the key `seed`,
    /// each `u64` with its low half first.
    #[inline(always)]
    #[must_use]
    pub fn new(seed: u64, sequence: u64) -> Self {
        Self { seed, sequence, group: 0, words: [0; 4], unused: 0 }
    }

    /// The same sequence from word `step * 2^34` on, so that each step of a simulation has its own.
    #[inline(always)]
    #[must_use]
    pub fn at_step(self, step: u32) -> Self {
        Self { group: u64::from(step) << 32, unused: 0, ..self }
    }

    /// The next word.
    #[inline(always)]
    pub fn next_u32(&mut self) -> u32 {
        if self.unused == 0 {
            let ([a, b], [c, d]) = (halves(self.group), halves(self.sequence));
            self.words = philox4x32([a, b, c, d], halves(self.seed));
            self.group = self.group.wrapping_add(1);
            self.unused = 4;
        }
        let [word, second, third, fourth] = self.words;
        self.words = [second, third, fourth, 0];
        self.unused = self.unused.wrapping_sub(1);
        word
    }

    /// The next two words, the first as the low half.
    #[inline(always)]
    pub fn next_u64(&mut self) -> u64 {
        u64::from(self.next_u32()) | u64::from(self.next_u32()) << 32
    }

    /// A number from 0 up to but not including 1: a multiple of 2^-24 from one word for `f32`, and
    /// of 2^-53 from two for `f64`.
    #[inline(always)]
    pub fn uniform<F: Float>(&mut self) -> F {
        F::draw_uniform(self)
    }

    /// A normal number with mean 0 and variance 1: the first of a
    /// [`normal_pair`](Self::normal_pair).
    #[inline(always)]
    pub fn normal<F: Float>(&mut self) -> F {
        self.normal_pair()[0]
    }

    /// Two independent normal numbers, by Box and Muller's transform.
    ///
    /// `f32` takes two words and reaches 6.7 standard deviations; `f64` takes four and reaches 9.4.
    /// Under `#[kernel(fast_math)]`, the last bits of an `f32` can differ between devices.
    #[inline(always)]
    pub fn normal_pair<F: Float>(&mut self) -> [F; 2] {
        F::draw_normal_pair(self)
    }

    /// An integer in a range such as `0..n` or `1..=6`, each exactly as likely.
    ///
    /// A try takes one word for up to 2^32 values, and two for more. The few that would bias the
    /// result are repeated.
    ///
    /// # Panics
    /// If the range is empty.
    #[inline(always)]
    #[track_caller]
    pub fn range<I: Integer>(&mut self, range: impl RangeBounds<I>) -> I {
        integer::draw(self, range)
    }
}
