//! The types that expressions compute with.

use crate::ptx::Type;

/// A type that an [`Expr`](crate::Expr) can compute with.
///
/// It is implemented for `f32`, `f64`, `i32`, `u32`, `i64`, `u64` and `usize`. The trait is sealed,
/// so you do not implement it.
pub trait Number: bytemuck::Pod + Send + Sync + Sealed {}

/// A [`Number`] with a square root.
///
/// It is implemented for `f32` and `f64`, and you do not implement it yourself.
pub trait Float: Number {}

pub(crate) trait Sealed {
    const KIND: Kind;

    /// The value's bits, zero-extended.
    fn into_word(self) -> u64;
}

/// A [`Number`] type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(u8)]
pub enum Kind {
    F32,
    F64,
    I32,
    I64,
    U32,
    U64,
}

impl Kind {
    pub(super) fn bits(self) -> u32 {
        match self {
            Self::F32 | Self::I32 | Self::U32 => 32,
            Self::F64 | Self::I64 | Self::U64 => 64,
        }
    }

    pub(super) fn ptx_type(self) -> Type {
        match self {
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::I32 => Type::S32,
            Self::I64 => Type::S64,
            Self::U32 => Type::U32,
            Self::U64 => Type::U64,
        }
    }
}

macro_rules! number {
    ($($number:ty: $kind:ident as $bits:ty),*) => {$(
        impl Number for $number {}

        impl Sealed for $number {
            const KIND: Kind = Kind::$kind;

            fn into_word(self) -> u64 {
                bytemuck::cast::<Self, $bits>(self).into()
            }
        }
    )*};
}

number!(f32: F32 as u32, i32: I32 as u32, u32: U32 as u32);
number!(f64: F64 as u64, i64: I64 as u64, u64: U64 as u64, usize: U64 as u64);

impl Float for f32 {}
impl Float for f64 {}
