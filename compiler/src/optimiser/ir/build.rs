//! Writes new integer arithmetic. Nothing that it makes has flags, so nothing is poison.

use super::function::{Function, Renaming};
use super::node::{BINARY, Id, Op, Predicate};

/// Collects instructions, for the caller to put into a block.
pub struct Builder<'a> {
    pub function: &'a mut Function,
    pub code: Vec<Id>,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        Self { function, code: Vec::new() }
    }

    pub fn value(&mut self, text: &str) -> Id {
        let id = self.function.instruction(text, true);
        self.code.push(id);
        id
    }

    pub fn effect(&mut self, text: &str) {
        self.code.push(self.function.instruction(text, false));
    }

    /// Puts what has been made at the end of `block`, but before its branch if it has one.
    pub fn place_in(&mut self, block: Id) {
        let mut code = self.function.code(block).to_vec();
        let is_ended =
            matches!(self.function[self.function.terminator(block)].op, Op::Branch | Op::Leave);
        let at = code.len() - usize::from(is_ended);
        code.splice(at..at, self.code.drain(..));
        self.function.set_code(block, code);
    }

    /// A number as wide as `like`.
    pub fn number(&mut self, value: i128, like: Id) -> Id {
        self.function.number(value, self.function[like].bits)
    }

    pub fn binary(&mut self, op: Op, left: Id, right: Id) -> Id {
        match (op, self.function.as_number(left), self.function.as_number(right)) {
            (Op::Add, Some(a), Some(b)) => self.number(a + b, left),
            (Op::Sub, Some(a), Some(b)) => self.number(a - b, left),
            (Op::Mul, Some(a), Some(b)) => self.number(a * b, left),
            (Op::Add | Op::Sub, _, Some(0)) | (Op::Mul | Op::UDiv, _, Some(1)) => left,
            (Op::Add, Some(0), _) | (Op::Mul, Some(1), _) | (Op::Mul, _, Some(0)) => right,
            (Op::Mul, Some(0), _) => left,
            _ => self.flagged(op, "", left, right),
        }
    }

    pub fn with_number(&mut self, op: Op, left: Id, right: i128) -> Id {
        let right = self.number(right, left);
        self.binary(op, left, right)
    }

    /// `flags` is empty, or ends with a space.
    pub fn flagged(&mut self, op: Op, flags: &str, left: Id, right: Id) -> Id {
        let name = BINARY.iter().find(|it| it.1 == op).map_or("", |it| it.0);
        let ty = format!("i{}", self.function[left].bits);
        self.value(&match op {
            Op::UMin | Op::UMax | Op::SMin | Op::SMax => {
                format!("call {ty} @llvm.{name}.{ty}({ty} {left}, {ty} {right})")
            }
            _ => format!("{name} {flags}{ty} {left}, {right}"),
        })
    }

    pub fn compare(&mut self, predicate: Predicate, left: Id, right: Id) -> Id {
        self.value(&format!("icmp {predicate} i{} {left}, {right}", self.function[left].bits))
    }

    pub fn select(&mut self, condition: Id, if_true: Id, if_false: Id) -> Id {
        let ty = format!("i{}", self.function[if_true].bits);
        self.value(&format!("select i1 {condition}, {ty} {if_true}, {ty} {if_false}"))
    }

    pub fn not(&mut self, condition: Id) -> Id {
        self.with_number(Op::Xor, condition, 1)
    }

    /// A value that is true if all conditions are. Those after the first false one may be poison.
    pub fn all(&mut self, conditions: &[Id]) -> Id {
        let [no, yes] = [0, 1].map(|it| self.function.number(it, 1));
        let so_far = conditions.iter().copied().reduce(|all, next| self.select(all, next, no));
        so_far.unwrap_or(yes)
    }

    /// The same value, but never poison.
    pub fn freeze(&mut self, value: Id) -> Id {
        match self.function[value].op {
            Op::Number(_) => value,
            _ => self.value(&format!("freeze i{} {value}", self.function[value].bits)),
        }
    }

    /// The same values of 32 or 64 bits, in a form that neither LLVM nor ptxas sees through. They
    /// would work out early what rare code shares with the usual, and hold it all in registers.
    pub fn hide(&mut self, values: &[Id]) -> Renaming {
        // The launch's header ends with a truth value of 32 bits.
        let word = self.value("call i64 asm sideeffect \"ld.volatile.shared.u64 $0, [__warplend_header+8];\", \"=l\"()");
        let zero = self.with_number(Op::LShr, word, 33);
        let hidden = |&value: &Id| {
            let zero = self.resize(zero, self.function[value].bits, Op::ZExt);
            (value, self.binary(Op::Xor, value, zero))
        };
        Renaming(values.iter().map(hidden).collect())
    }

    /// `value` in another width. `extension` is the operation that makes it wider.
    pub fn resize(&mut self, value: Id, bits: u32, extension: Op) -> Id {
        let own = self.function[value].bits;
        let name = match self.function.as_number(value) {
            _ if bits == own => return value,
            Some(number) if bits > own && extension == Op::ZExt => {
                return self.function.number(number & ((1 << own) - 1), bits);
            }
            Some(number) if own > 1 => return self.function.number(number, bits),
            _ if bits < own => "trunc",
            _ if extension == Op::ZExt => "zext",
            _ => "sext",
        };
        self.value(&format!("{name} i{own} {value} to i{bits}"))
    }
}
