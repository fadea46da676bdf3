//! What instructions work on: registers and literals, and their types.

use std::fmt;

/// The type of a register, or of what an address points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Predicate,
    /// For memory only: PTX has no arithmetic on bytes.
    U8,
    U32,
    U64,
    S32,
    S64,
    F32,
    F64,
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::S32 | Self::S64)
    }

    pub fn is_unsigned_integer(self) -> bool {
        matches!(self, Self::U32 | Self::U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed_integer() || self.is_unsigned_integer()
    }

    pub(super) fn is_number(self) -> bool {
        self.is_integer() || self.is_float()
    }

    #[track_caller]
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Predicate => panic!("a predicate has no size"),
            Self::U8 => 1,
            Self::U32 | Self::S32 | Self::F32 => 4,
            Self::U64 | Self::S64 | Self::F64 => 8,
        }
    }

    pub(super) fn bits(self) -> usize {
        8 * self.bytes()
    }

    fn holds_integer(self, value: i128) -> bool {
        match self {
            Self::Predicate => matches!(value, 0 | 1),
            Self::U8 => u8::try_from(value).is_ok(),
            Self::U32 => u32::try_from(value).is_ok(),
            Self::U64 => u64::try_from(value).is_ok(),
            Self::S32 => i32::try_from(value).is_ok(),
            Self::S64 => i64::try_from(value).is_ok(),
            Self::F32 | Self::F64 => false,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Predicate => "pred",
            Self::U8 => "u8",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::S32 => "s32",
            Self::S64 => "s64",
            Self::F32 => "f32",
            Self::F64 => "f64",
        })
    }
}

/// A register that a [`Builder`](super::Builder) has declared.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub(super) number: usize,
    pub(super) ty: Type,
}

impl Register {
    pub fn ty(self) -> Type {
        self.ty
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%r{}", self.number)
    }
}

/// A register, or a literal that takes its type from the instruction.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Register),
    Integer(i128),
    /// It is rounded where an `f32` is wanted.
    Float(f64),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<f64> for Operand {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

macro_rules! integer_literals {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Operand {
            fn from(value: $integer) -> Self {
                Self::Integer(value as i128)
            }
        }
    )*};
}

integer_literals!(bool, u8, i32, u32, usize);

/// The text of an operand that must have the type `ty`.
#[track_caller]
pub(super) fn checked(operand: impl Into<Operand>, ty: Type) -> String {
    match operand.into() {
        Operand::Register(register) if register.ty == ty => register.to_string(),
        Operand::Integer(value) if ty.holds_integer(value) => value.to_string(),
        Operand::Float(value) if ty == Type::F32 => format!("0f{:08X}", (value as f32).to_bits()),
        Operand::Float(value) if ty == Type::F64 => format!("0d{:016X}", value.to_bits()),
        other => panic!("expected an operand of type {ty}, found {other:?}"),
    }
}
