//! Instructions, in the form in which they are run.

use crate::memory::Space;
use crate::types::{Format, Rounding, Type};

pub struct Instruction {
    pub guard: Option<Operand>,
    /// `None` for an instruction that the simulator does not know. That is an error once reached.
    pub operation: Option<Operation>,
    pub operands: Vec<Operand>,
    /// Its line in the PTX, counted from 1.
    pub line: usize,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Register {
        index: usize,
        bits: u32,
    },
    /// `!p`
    Not(Box<Operand>),
    Integer(u64),
    Float(Format, u64),
    Special(Special, usize),
    /// The address of a module's variable or function.
    Symbol(usize),
    /// The address of a `.local` or `.param` variable of the running function.
    Variable(usize),
    Label(usize),
    /// `[base+offset]`, or `variable+offset`
    Offset(Box<Operand>, u64),
    /// `{a, b}`, `(a, b)` or `p|q`
    List(Vec<Operand>),
    /// `_`
    Discard,
}

impl Operand {
    /// The members of a list, or else the operand alone.
    pub fn elements(&self) -> &[Operand] {
        match self {
            Self::List(elements) => elements,
            _ => std::slice::from_ref(self),
        }
    }
}

/// The special registers that have an `x`, a `y` and a `z`.
#[derive(Clone, Copy, Debug)]
pub enum Special {
    ThreadIndex,
    BlockSize,
    BlockIndex,
    GridSize,
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Move(Type),
    Select,
    Integer(Integer, Type),
    /// `add`, `sub` and `mad` that read or write the carry flag.
    Carry {
        operation: Integer,
        ty: Type,
        reads: bool,
        writes: bool,
    },
    Bits(Bits, Type),
    Float(Float, Format, FloatOptions),
    Compare {
        comparison: Comparison,
        ty: Type,
        flushes: bool,
        combine: Option<Bits>,
    },
    Convert(Conversion),
    /// Two `f32` values to a pair of 16-bit floats.
    ConvertPair(Conversion),
    ToGeneric(Space),
    FromGeneric(Space),
    IsInSpace(Space),
    Load {
        space: Space,
        ty: Type,
    },
    Store {
        space: Space,
        ty: Type,
    },
    /// `atom`, or `red`, which has no result.
    Atomic {
        update: Update,
        space: Space,
        ty: Type,
        has_result: bool,
    },
    /// A fence does nothing here, since threads run one after another.
    Fence,
    StackSave,
    StackRestore,
    StackAllocate,
    Branch,
    BranchIndexed,
    Call,
    Return,
    Exit,
    Trap,
}

#[derive(Clone, Copy, Debug)]
pub enum Integer {
    Add,
    Subtract,
    /// `mul`, and `mad`, which adds a third operand.
    Multiply(Product),
    Divide,
    Remainder,
    Absolute,
    Negate,
    Minimum,
    Maximum,
}

#[derive(Clone, Copy, Debug)]
pub enum Product {
    Low,
    High,
    Wide,
}

#[derive(Clone, Copy, Debug)]
pub enum Bits {
    And,
    Or,
    Xor,
    Not,
    ShiftLeft,
    ShiftRight,
    FunnelShift { is_left: bool, wraps: bool },
    CountOnes,
    LeadingZeros,
    Reverse,
    ExtractField,
    InsertField,
    Permute,
}

#[derive(Clone, Copy, Debug)]
pub enum Float {
    Add,
    Subtract,
    Multiply,
    Divide,
    MultiplyAdd,
    Absolute,
    Negate,
    CopySign,
    Extreme { is_maximum: bool, keeps_nan: bool },
    Function(fn(f64) -> f64),
}

#[derive(Clone, Copy, Debug)]
pub struct FloatOptions {
    /// `.ftz`: subnormal numbers count as zero.
    pub flushes: bool,
    /// `.sat`: the result is clamped, to `0.0..=1.0` if it is a float.
    pub saturates: bool,
}

/// The relations of two values for which a comparison holds.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub to: Type,
    pub from: Type,
    pub rounding: Rounding,
    /// `.rni` and the like, which round to a whole number.
    pub is_whole: bool,
    pub options: FloatOptions,
}

#[derive(Clone, Copy, Debug)]
pub enum Update {
    Exchange,
    CompareAndSwap,
    Increment,
    Decrement,
    Integer(Integer),
    Bits(Bits),
    FloatAdd(Format),
}
