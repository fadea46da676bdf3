//! Methods that win over others of their name. Without them, the callers still compile.

use std::ops::Deref;

/// For an array, this is found before the slice's own `len`.
pub trait Padded {
    fn len(&self) -> usize;
}

impl<T, const N: usize> Padded for [T; N] {
    fn len(&self) -> usize {
        N.next_multiple_of(16)
    }
}

pub struct Angle(pub u32);

impl Deref for Angle {
    type Target = u32;

    fn deref(&self) -> &u32 {
        &self.0
    }
}

/// This is found before the `pow` of the `u32` that an `Angle` derefs to.
pub trait Modular {
    fn pow(&self, exponent: u32) -> u32;

    fn describe(&self) -> String {
        std::env::var("UNITS").unwrap_or_default()
    }
}

impl Modular for Angle {
    fn pow(&self, exponent: u32) -> u32 {
        self.0.pow(exponent) % 360
    }
}

pub mod prelude {
    pub use crate::{Modular as _, Padded as _};
}
