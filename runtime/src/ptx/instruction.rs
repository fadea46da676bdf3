//! Arithmetic, comparisons and conversions.
//!
//! Every float operation names its rounding, which keeps the driver from fusing a product with a
//! sum. So results have the bits that they have in Rust.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::operand::{Operand, Register, Type, checked};

/// An instruction whose operands have been checked, and whose destination is still open.
#[must_use = "an instruction does nothing until a builder gives it a destination"]
pub struct Instruction {
    pub(super) result: Type,
    pub(super) opcode: String,
    pub(super) sources: String,
}

/// As in Rust, only `NotEqual` holds for a NaN.
#[derive(Clone, Copy)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    fn name(self, ty: Type) -> &'static str {
        match self {
            Self::Less => "lt",
            Self::LessOrEqual => "le",
            Self::Equal => "eq",
            Self::NotEqual if ty.is_float() => "neu",
            Self::NotEqual => "ne",
            Self::Greater => "gt",
            Self::GreaterOrEqual => "ge",
        }
    }
}

impl Instruction {
    pub(super) fn new(result: Type, opcode: String, sources: &[String]) -> Self {
        Self { result, opcode, sources: sources.join(", ") }
    }

    #[track_caller]
    pub fn copy(ty: Type, value: impl Into<Operand>) -> Self {
        Self::new(ty, format!("mov.{ty}"), &[checked(value, ty)])
    }

    pub fn thread_index() -> Self {
        Self::special("%tid.x")
    }

    pub fn block_index() -> Self {
        Self::special("%ctaid.x")
    }

    pub fn block_count() -> Self {
        Self::special("%nctaid.x")
    }

    fn special(register: &str) -> Self {
        Self::new(Type::U32, "mov.u32".into(), &[register.into()])
    }
}

impl From<Register> for Instruction {
    fn from(register: Register) -> Self {
        Self::copy(register.ty, register)
    }
}

impl Register {
    #[track_caller]
    pub(super) fn require(self, allowed: bool, operation: &str) {
        assert!(allowed, "`{operation}` does not take the type {}", self.ty);
    }

    /// An instruction whose operands and result all have this register's type.
    #[track_caller]
    fn uniform(self, name: &str, allowed: bool, others: &[Operand]) -> Instruction {
        self.require(allowed, name);
        let mut sources = vec![self.to_string()];
        for &other in others {
            sources.push(checked(other, self.ty));
        }
        Instruction::new(self.ty, format!("{name}.{}", self.ty), &sources)
    }

    #[track_caller]
    pub fn abs(self) -> Instruction {
        self.uniform("abs", self.ty.is_float() || self.ty.is_signed_integer(), &[])
    }

    #[track_caller]
    pub fn sqrt(self) -> Instruction {
        self.uniform("sqrt.rn", self.ty.is_float(), &[])
    }

    /// For integers. Of floats, each user has its own rule for NaNs and zeros.
    #[track_caller]
    pub fn min(self, other: impl Into<Operand>) -> Instruction {
        self.uniform("min", self.ty.is_integer(), &[other.into()])
    }

    /// For integers, like [`min`](Self::min).
    #[track_caller]
    pub fn max(self, other: impl Into<Operand>) -> Instruction {
        self.uniform("max", self.ty.is_integer(), &[other.into()])
    }

    /// `self * factor + addend`, for integers.
    #[track_caller]
    pub fn mul_add(self, factor: impl Into<Operand>, addend: Register) -> Instruction {
        self.uniform("mad.lo", self.ty.is_integer(), &[factor.into(), addend.into()])
    }

    /// The `u64` product of two `u32`.
    #[track_caller]
    pub fn wide_mul(self, factor: impl Into<Operand>) -> Instruction {
        let sources = [checked(self, Type::U32), checked(factor, Type::U32)];
        Instruction::new(Type::U64, "mul.wide.u32".into(), &sources)
    }

    /// The `u64` product of two `u32`, plus a `u64`.
    #[track_caller]
    pub fn wide_mul_add(self, factor: impl Into<Operand>, addend: Register) -> Instruction {
        let sources = [self.wide_mul(factor).sources, checked(addend, Type::U64)];
        Instruction::new(Type::U64, "mad.wide.u32".into(), &sources)
    }

    /// Converts like `as`, except that a NaN need not become the integer zero.
    #[track_caller]
    pub fn convert(self, to: Type) -> Instruction {
        let from = self.ty;
        assert!(from.is_number() && to.is_number(), "`cvt` does not turn {from} into {to}");
        let rounding = match (from, to) {
            _ if from == to => return self.into(),
            (Type::F32, Type::F64) => "",
            _ if to.is_float() => ".rn",
            _ if from.is_float() => ".rzi",
            _ => "",
        };
        Instruction::new(to, format!("cvt{rounding}.{to}.{from}"), &[self.to_string()])
    }

    /// Turns a pointer from the host into one for [`Address::global`](super::Address::global).
    #[track_caller]
    pub fn to_global(self) -> Instruction {
        self.uniform("cvta.to.global", self.ty == Type::U64, &[])
    }

    #[track_caller]
    pub fn compare(self, how: Comparison, other: impl Into<Operand>) -> Instruction {
        self.test(how.name(self.ty), self.ty.is_number(), other.into())
    }

    /// Whether the comparison holds, or the predicate `alternative` does.
    #[track_caller]
    pub fn compare_or(self, how: Comparison, other: Self, alternative: Self) -> Instruction {
        let name = format!("{}.or", how.name(self.ty));
        let test = self.test(&name, self.ty.is_number(), other.into());
        let sources = [test.sources, checked(alternative, Type::Predicate)];
        Instruction::new(Type::Predicate, test.opcode, &sources)
    }

    #[track_caller]
    pub fn is_nan(self) -> Instruction {
        self.test("nan", self.ty.is_float(), self.into())
    }

    #[track_caller]
    fn test(self, name: &str, allowed: bool, other: Operand) -> Instruction {
        let instruction = self.uniform(&format!("setp.{name}"), allowed, &[other]);
        Instruction { result: Type::Predicate, ..instruction }
    }

    /// `then` if this predicate holds, and `otherwise` if not.
    #[track_caller]
    pub fn select(
        self,
        ty: Type,
        then: impl Into<Operand>,
        otherwise: impl Into<Operand>,
    ) -> Instruction {
        assert!(ty.is_number(), "`selp` does not take the type {ty}");
        let sources = [checked(then, ty), checked(otherwise, ty), checked(self, Type::Predicate)];
        Instruction::new(ty, format!("selp.{ty}"), &sources)
    }

    /// Like [`select`](Self::select), but on plain bits. The driver then folds no `abs` or `neg`
    /// into the choice, which could change the bits of a NaN.
    #[track_caller]
    pub fn select_bits(
        self,
        ty: Type,
        then: impl Into<Operand>,
        otherwise: impl Into<Operand>,
    ) -> Instruction {
        let instruction = self.select(ty, then, otherwise);
        Instruction { opcode: format!("selp.b{}", ty.bits()), ..instruction }
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident: $for_floats:literal, $for_integers:literal;)*) => {$(
        impl<T: Into<Operand>> $operator<T> for Register {
            type Output = Instruction;

            #[track_caller]
            fn $method(self, other: T) -> Instruction {
                let name = if self.ty.is_float() { $for_floats } else { $for_integers };
                self.uniform(name, self.ty.is_number(), &[other.into()])
            }
        }
    )*};
}

arithmetic! {
    Add add: "add.rn", "add";
    Sub sub: "sub.rn", "sub";
    Mul mul: "mul.rn", "mul.lo";
    Div div: "div.rn", "div";
}

impl Neg for Register {
    type Output = Instruction;

    #[track_caller]
    fn neg(self) -> Instruction {
        self.uniform("neg", self.ty.is_float() || self.ty.is_signed_integer(), &[])
    }
}

/// Masks an integer.
impl<T: Into<Operand>> BitAnd<T> for Register {
    type Output = Instruction;

    #[track_caller]
    fn bitand(self, mask: T) -> Instruction {
        let instruction = self.uniform("and", self.ty.is_integer(), &[mask.into()]);
        Instruction { opcode: format!("and.b{}", self.ty.bits()), ..instruction }
    }
}

/// Whether either predicate holds.
impl BitOr for Register {
    type Output = Instruction;

    #[track_caller]
    fn bitor(self, other: Self) -> Instruction {
        self.uniform("or", self.ty == Type::Predicate, &[other.into()])
    }
}

/// Whether the predicate does not hold.
impl Not for Register {
    type Output = Instruction;

    #[track_caller]
    fn not(self) -> Instruction {
        self.uniform("not", self.ty == Type::Predicate, &[])
    }
}
