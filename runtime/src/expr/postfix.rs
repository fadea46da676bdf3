//! Expressions as postfix code for a stack machine.

use smallvec::SmallVec;

use super::number::Kind;
use crate::memory::Handle;

/// What an [`Op`] does to the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(u8)]
pub(super) enum Code {
    /// Pushes the next operand, a number from the host.
    Constant,
    /// Pushes what the next operand points to.
    Load,
    Neg,
    Abs,
    Sqrt,
    Cast,
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Less,
    LessOrEqual,
    Equal,
    Greater,
    GreaterOrEqual,
    /// Pops a condition and two values.
    Select,
}

impl Code {
    /// How many values it pops.
    pub(super) fn arity(self) -> usize {
        match self {
            Self::Constant | Self::Load => 0,
            Self::Neg | Self::Abs | Self::Sqrt | Self::Cast => 1,
            Self::Select => 3,
            _ => 2,
        }
    }
}

/// One step, which pushes one value of type `kind`.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub(super) struct Op {
    pub code: Code,
    pub kind: Kind,
}

#[derive(Clone)]
pub(super) enum Operand {
    Constant(u64),
    Scalar(Handle),
}

/// The operands are apart from the steps, so one kernel serves every expression of a shape.
#[derive(Clone, Default)]
pub(super) struct Postfix {
    pub ops: SmallVec<[Op; 16]>,
    pub operands: SmallVec<[Operand; 4]>,
}

impl Postfix {
    pub(super) fn operand(operand: Operand, kind: Kind) -> Self {
        let code = match operand {
            Operand::Constant(_) => Code::Constant,
            Operand::Scalar(_) => Code::Load,
        };
        let mut postfix = Self::default();
        postfix.operands.push(operand);
        postfix.ops.push(Op { code, kind });
        postfix
    }

    pub(super) fn append(&mut self, other: Self) {
        self.ops.extend_from_slice(&other.ops);
        self.operands.extend(other.operands);
    }
}
