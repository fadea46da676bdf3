//! Unmarked items for the corpus, beside code that only the host can run.

pub mod shapes;

use std::collections::HashMap;
use std::fmt;
use std::ops::{Add, Deref, Index, Neg};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU32};

pub const PRIMES: [u64; 4] = [2, 3, 5, 7];
pub static SQUARES: [u64; 8] = const {
    let (mut table, mut i) = ([0; 8], 0);
    while i < 8 {
        table[i] = (i * i) as u64;
        i += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pair(pub u64, pub u64);

pub type Couple = Pair;

impl Pair {
    pub const ONE: Self = Self(1, 1);

    pub fn sum(self) -> u64 {
        self.0 + self.1
    }

    /// Its name is also a common method's, so every kernel keeps it and none can compile it.
    #[expect(dead_code)]
    pub fn count(self) -> HashMap<u64, String> {
        HashMap::from([(self.0, self.to_string())])
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{}/{}", self.0, self.1))
    }
}

impl Add for Couple {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Neg for Pair {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.1, self.0)
    }
}

impl Index<bool> for Pair {
    type Output = u64;

    fn index(&self, second: bool) -> &u64 {
        if second { &self.1 } else { &self.0 }
    }
}

impl From<u64> for Pair {
    fn from(x: u64) -> Self {
        Self(x % 10, x / 10)
    }
}

pub struct Meters(pub u64);

impl Deref for Meters {
    type Target = u64;

    fn deref(&self) -> &u64 {
        &self.0
    }
}

pub struct Bump<'a>(pub &'a mut u64);

const _: () = {
    impl Drop for Bump<'_> {
        fn drop(&mut self) {
            *self.0 += 100;
        }
    }
};

pub struct Collatz(pub u64);

impl Iterator for Collatz {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.0 = if self.0.is_multiple_of(2) { self.0 / 2 } else { 3 * self.0 + 1 };
        (self.0 > 4).then_some(self.0)
    }
}

pub trait Twice: Copy + Add<Output = Self> {
    fn twice(self) -> Self {
        self + self
    }
}

impl<T: Copy + Add<Output = T>> Twice for T {}

#[derive(Default)]
pub struct Fields {
    #[cfg(debug_assertions)]
    #[expect(dead_code)]
    pub only_in_debug: u64,
    #[cfg(not(unix))]
    pub never_here: String,
    pub always: u8,
}

pub struct Digits(pub u64);

impl fmt::Write for Digits {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 =
            text.bytes().fold(self.0, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        Ok(())
    }
}

pub mod glob {
    #[expect(dead_code)]
    pub fn shadowed() -> u64 {
        1
    }

    pub fn imported() -> u64 {
        3
    }
}

pub mod shadowing {
    use super::glob::*;

    macro_rules! define {
        ($name:ident = $value:expr) => {
            fn $name() -> u64 {
                $value
            }
        };
    }
    define!(shadowed = 2);

    pub fn both() -> u64 {
        shadowed() * 10 + imported()
    }
}

pub const fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

pub fn first_and_last<const N: usize>(values: [u64; N]) -> u64 {
    values[0] + values[N - 1]
}

pub fn adder(x: u64) -> impl Fn(u64) -> u64 {
    move |y| x + y
}

pub fn halved_twice(x: u64) -> Option<u64> {
    let halve = |x: u64| x.is_multiple_of(2).then_some(x / 2);
    halve(halve(x)?)
}

macro_rules! cubed {
    ($x:expr) => {{
        let x = $x;
        x * x * x + $crate::helpers::PRIMES[1]
    }};
}
pub(crate) use cubed;

/// The optimiser cannot see that the atomics are on the stack.
#[inline(never)]
pub fn use_atomics(small: &AtomicU8, word: &AtomicU32, signed: &AtomicI64, x: u64) -> u64 {
    small.fetch_add(x as u8, SeqCst);
    word.fetch_add(x as u32, Relaxed);
    word.fetch_xor(5, Relaxed);
    word.fetch_or(64, Relaxed);
    word.fetch_and(!2, Relaxed);
    let _ = word.compare_exchange(76, 1000, SeqCst, Relaxed);
    signed.fetch_sub(x as i64, SeqCst);
    signed.fetch_max(-50, Relaxed);
    u64::from(small.load(SeqCst))
        + u64::from(word.swap(0, SeqCst))
        + signed.swap(0, Relaxed).unsigned_abs()
}
