//! The values, instructions and blocks of a function.

use std::fmt;
use std::rc::Rc;

/// Stands for the next operand in a node's text.
pub const GAP: char = '\0';

/// A node of a function. It prints as its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub usize);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%v{}", self.0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub op: Op,
    /// The type of its value, where a pass needs it, and otherwise empty.
    pub ty: Rc<str>,
    /// The width of its value if that is an integer of up to 64 bits, and otherwise 0.
    pub bits: u32,
    /// A phi's operands are values and blocks in turn, and a block's are its instructions.
    pub operands: Vec<Id>,
    pub text: Rc<str>,
    pub has_value: bool,
    /// The block that holds an instruction.
    pub block: Option<Id>,
    /// The least and the greatest value that a call declares.
    pub range: Option<[i128; 2]>,
}

/// What a node is or does. The named arithmetic is on integers of up to 64 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Op {
    Argument,
    Block,
    /// An integer, taken as signed, or a truth value of 0 or 1.
    Number(i128),
    /// Any other constant.
    Constant,
    Add,
    Sub,
    Mul,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    UDiv,
    URem,
    SDiv,
    SRem,
    UMin,
    UMax,
    SMin,
    SMax,
    ZExt,
    SExt,
    Trunc,
    Freeze,
    /// A comparison of integers or pointers.
    Compare(Predicate),
    Select,
    Phi,
    /// A pointer plus an index times this many bytes.
    Offset(i128),
    /// The same pointer in another address space.
    Recast,
    /// Any other instruction that can run anywhere, since it has no effect and cannot fail.
    Pure,
    /// A local array of this many bytes.
    Local(i128),
    /// A plain read of this many bytes.
    Load(i128),
    /// A plain write of this many bytes. Its operands are the value and the pointer.
    Store(i128),
    /// `memcpy`: to, from and the bytes.
    Copy,
    /// `memset`: to, the value and the bytes.
    Fill,
    Assume,
    /// Starts or ends the life of a local array.
    Lifetime,
    /// Starts a scope in which some pointers do not overlap.
    Scope,
    /// It may not run early, but has no effect.
    Quiet,
    /// Assembly that only writes memory that other threads share.
    SharedWrite,
    /// It may have any effect, but can be copied to several places.
    Effect,
    /// Threads may have to meet in it, so it cannot be copied.
    #[default]
    Opaque,
    /// A condition and two blocks, or one block.
    Branch,
    /// Any other end of a block but [`Unreachable`](Self::Unreachable).
    Leave,
    Unreachable,
}

impl Op {
    /// Whether it can run where the program would not have run it.
    pub fn is_speculatable(self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor | UMin | UMax | SMin)
            || matches!(self, SMax | ZExt | SExt | Trunc | Freeze | Compare(_) | Select)
            || matches!(self, Offset(_) | Recast | Pure)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::URem | Self::SDiv | Self::SRem)
    }

    /// Whether it becomes no instruction of the GPU.
    pub fn is_free(self) -> bool {
        use Op::*;
        matches!(self, Phi | Assume | Lifetime | Scope | Freeze | Recast | Trunc | ZExt | SExt)
    }
}

/// The operations on two integers, by LLVM's names. The last four are intrinsics.
pub const BINARY: [(&str, Op); 17] = [
    ("add", Op::Add),
    ("sub", Op::Sub),
    ("mul", Op::Mul),
    ("shl", Op::Shl),
    ("lshr", Op::LShr),
    ("ashr", Op::AShr),
    ("and", Op::And),
    ("or", Op::Or),
    ("xor", Op::Xor),
    ("udiv", Op::UDiv),
    ("urem", Op::URem),
    ("sdiv", Op::SDiv),
    ("srem", Op::SRem),
    ("umin", Op::UMin),
    ("umax", Op::UMax),
    ("smin", Op::SMin),
    ("smax", Op::SMax),
];

/// The outcomes of a comparison that make it true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub is_signed: bool,
}

impl Predicate {
    pub const BELOW: Self = Self { less: true, equal: false, greater: false, is_signed: false };
    pub const AT_MOST: Self = Self { equal: true, ..Self::BELOW };
    pub const UNEQUAL: Self = Self { greater: true, ..Self::BELOW };

    pub fn named(name: &str) -> Option<Self> {
        let (less, equal, greater) = match name.trim_start_matches(['u', 's']) {
            "eq" => (false, true, false),
            "ne" => (true, false, true),
            "lt" => (true, false, false),
            "le" => (true, true, false),
            "gt" => (false, false, true),
            "ge" => (false, true, true),
            _ => return None,
        };
        Some(Self { less, equal, greater, is_signed: name.starts_with('s') })
    }

    pub fn negated(self) -> Self {
        Self { less: !self.less, equal: !self.equal, greater: !self.greater, ..self }
    }

    /// The one that holds with the operands exchanged.
    pub fn mirrored(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }

    /// Whether it is neither `==` nor `!=`.
    pub fn is_order(self) -> bool {
        self.less != self.greater
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_order() {
            return f.write_str(if self.equal { "eq" } else { "ne" });
        }
        let sign = if self.is_signed { 's' } else { 'u' };
        let side = if self.less { 'l' } else { 'g' };
        write!(f, "{sign}{side}{}", if self.equal { 'e' } else { 't' })
    }
}
