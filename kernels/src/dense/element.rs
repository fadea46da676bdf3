//! The element types of the routines.

use warplend::Pod;

/// `f32`, `f64`, `i32`, `u32`, `i64` or `u64`. Integer sums wrap. The trait is sealed.
pub trait Element: Arithmetic {}

/// An [`Element`] of four bytes. The trait is sealed.
pub trait Word: Element + Bits {}

pub trait Arithmetic: Pod + PartialOrd + Send + Sync {
    const NOTHING: Self;
    const LEAST: Self;
    const MOST: Self;

    fn plus(self, other: Self) -> Self;
}

pub trait Bits {
    fn to_word(self) -> u32;
    fn from_word(word: u32) -> Self;
}

macro_rules! elements {
    ($($type:ty: $least:expr, $most:expr, $plus:expr;)*) => {$(
        impl Element for $type {}

        impl Arithmetic for $type {
            const NOTHING: Self = 0 as $type;
            const LEAST: Self = $least;
            const MOST: Self = $most;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
        }
    )*};
}

elements! {
    f32: Self::NEG_INFINITY, Self::INFINITY, core::ops::Add::add;
    f64: Self::NEG_INFINITY, Self::INFINITY, core::ops::Add::add;
    i32: Self::MIN, Self::MAX, Self::wrapping_add;
    u32: Self::MIN, Self::MAX, Self::wrapping_add;
    i64: Self::MIN, Self::MAX, Self::wrapping_add;
    u64: Self::MIN, Self::MAX, Self::wrapping_add;
}

macro_rules! words {
    ($($type:ty),*) => {$(
        impl Word for $type {}

        impl Bits for $type {
            #[inline(always)]
            fn to_word(self) -> u32 {
                u32::from_ne_bytes(self.to_ne_bytes())
            }

            #[inline(always)]
            fn from_word(word: u32) -> Self {
                Self::from_ne_bytes(word.to_ne_bytes())
            }
        }
    )*};
}

words!(f32, i32, u32);
