//! The types of element that the tests use, and the closures that they share.

use std::fmt::Debug;

use fastrand::Rng;
use warplend::prelude::*;

/// An element with an associative operator that does not commute: it is a map `v -> scale * v +
/// shift`. The scale is odd, so nothing is ever forgotten, and a closure can tell padding.
pub trait Affine: Pod + Send + Sync + PartialEq + Debug {
    const IDENTITY: Self;

    fn draw(random: &mut Rng) -> Self;
    fn scale(self) -> u32;
    fn then(self, next: Self) -> Self;
}

impl Affine for u8 {
    const IDENTITY: Self = 1;

    fn draw(random: &mut Rng) -> Self {
        random.u8(..) | 1
    }

    fn scale(self) -> u32 {
        u32::from(self & 15)
    }

    fn then(self, next: Self) -> Self {
        let shift = (self & 0xF0).wrapping_mul(next & 15).wrapping_add(next & 0xF0);
        shift | (self.wrapping_mul(next) & 15)
    }
}

impl Affine for [u8; 3] {
    const IDENTITY: Self = [1, 0, 0];

    fn draw(random: &mut Rng) -> Self {
        [random.u8(..) | 1, random.u8(..), random.u8(..)]
    }

    fn scale(self) -> u32 {
        self[0].into()
    }

    fn then(self, next: Self) -> Self {
        let [scale, x, y] = self.map(|part| part.wrapping_mul(next[0]));
        [scale, x.wrapping_add(next[1]), y.wrapping_add(next[2])]
    }
}

impl Affine for [u32; 3] {
    const IDENTITY: Self = [1, 0, 0];

    fn draw(random: &mut Rng) -> Self {
        [random.u32(..) | 1, random.u32(..), random.u32(..)]
    }

    fn scale(self) -> u32 {
        self[0]
    }

    fn then(self, next: Self) -> Self {
        let [scale, x, y] = self.map(|part| part.wrapping_mul(next[0]));
        [scale, x.wrapping_add(next[1]), y.wrapping_add(next[2])]
    }
}

/// 264 bytes.
pub type Large = [[u64; 3]; 11];

impl Affine for Large {
    const IDENTITY: Self = [[1, 0, 0]; 11];

    fn draw(random: &mut Rng) -> Self {
        [(); 11].map(|()| [random.u64(..) | 1, random.u64(..), random.u64(..)])
    }

    fn scale(self) -> u32 {
        self[10][0] as u32
    }

    fn then(mut self, next: Self) -> Self {
        for (own, next) in self.iter_mut().zip(next) {
            let [scale, x, y] = own.map(|part| part.wrapping_mul(next[0]));
            *own = [scale, x.wrapping_add(next[1]), y.wrapping_add(next[2])];
        }
        self
    }
}

/// The line of the assertion in `operator`.
pub const CHECK_LINE: u32 = line!() + 4;

pub fn operator<T: Affine>(is_associative: bool) -> impl Fn(T, T) -> T + Copy + 'static {
    closure!(|a: T, b: T| {
        assert!(a.scale() & b.scale() & 1 == 1, "an even scale");
        let (a, b) = if is_associative || a.scale() & 4 == 0 { (a, b) } else { (b, a) };
        a.then(b)
    })
}

pub fn compose<T: Affine>() -> impl Fn(T, T) -> T + Copy + 'static {
    operator(true)
}

pub fn is_kept<T: Affine>() -> impl Fn(T) -> bool + Copy + 'static {
    closure!(|element: T| {
        assert!(element.scale() & 1 == 1, "an even scale");
        element.scale() & 2 == 0
    })
}

pub fn join() -> impl Fn((u8, [u8; 3], u32)) -> u32 + Copy + 'static {
    closure!(|(a, b, c): (u8, [u8; 3], u32)| {
        assert!(a & 1 == 1, "padding");
        c ^ u32::from_le_bytes([a, b[0], b[1], b[2]])
    })
}
