//! Writes postfix code as PTX. `interpret.rs` is its twin: the two must give the same bits.

use std::mem::offset_of;

use warplend_device::abi::{Header, LaunchState, Report};

use super::postfix::{Code, Op};
use super::{Consumer, Inputs};
use crate::ptx::Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
use crate::ptx::{Address, Builder, Comparison, Instruction, Register, Type};

const WORD_BYTES: usize = 8;
/// The header, and a word that only the CPU uses.
const HEADER_BYTES: usize = size_of::<Header>() + WORD_BYTES;
pub(super) const DIVIDED_BY_ZERO: &str = "attempt to divide by zero";

/// A value on the stack.
#[derive(Clone, Copy)]
struct Value {
    register: Register,
    /// A predicate: whether the value depends on an integer division by zero. The driver folds it
    /// away where there is no division.
    undefined: Register,
}

/// Hands out the words that follow the header.
struct Arguments {
    bytes_used: usize,
}

impl Arguments {
    fn load_next(&mut self, ty: Type) -> Instruction {
        let word = Address::parameter(ty, self.bytes_used);
        self.bytes_used += WORD_BYTES;
        word.load()
    }
}

/// A module whose kernel works out `ops` and then runs `consumer`.
pub(super) fn module<C: Consumer>(ops: &[Op], consumer: &C) -> String {
    let mut ptx = Builder::default();
    let mut arguments = Arguments { bytes_used: HEADER_BYTES };
    let state = ptx.define(Address::parameter(Type::U64, offset_of!(Header, state)).load());
    let state = ptx.define(state.to_global());
    let ticket = ptx.define(state + offset_of!(LaunchState, ticket));

    let mut stack = Vec::new();
    for &op in ops {
        let inputs = stack.split_off(stack.len() - op.code.arity());
        stack.push(apply(&mut ptx, op, &inputs, &mut arguments));
    }
    let failure = ops.iter().copied().any(can_fail).then(|| ptx.label("DIVIDED_BY_ZERO"));
    if let Some(failure) = failure {
        stack.iter().for_each(|value| ptx.jump_if(value.undefined, failure));
    }

    let values = stack.iter().map(|value| value.register).collect();
    let words = (0..consumer.words()).map(|_| ptx.define(arguments.load_next(Type::U64))).collect();
    consumer.write_ptx(&mut ptx, &Inputs { values, words, ticket });
    ptx.exit();

    if let Some(failure) = failure {
        ptx.place(failure);
        report_division_by_zero(&mut ptx, state);
    }
    ptx.finish(C::NAME, arguments.bytes_used)
}

fn can_fail(op: Op) -> bool {
    op.code == Code::Div && op.kind.ptx_type().is_integer()
}

fn apply(ptx: &mut Builder, op: Op, inputs: &[Value], arguments: &mut Arguments) -> Value {
    let ty = op.kind.ptx_type();
    let result = match *inputs {
        [] if op.code == Code::Constant => arguments.load_next(ty),
        [] => {
            let scalar = ptx.define(arguments.load_next(Type::U64));
            Address::global(ty, ptx.define(scalar.to_global())).load()
        }
        [a] => unary(ptx, op.code, ty, a.register),
        [a, b] => binary(ptx, op.code, a.register, b.register),
        [test, then, otherwise, ..] => return select(ptx, test, then, otherwise),
    };
    let register = ptx.register(ty);
    ptx.set(register, result);
    let undefined = ptx.define(match inputs {
        [_, divisor] if can_fail(op) => divisor.register.compare(Equal, 0),
        _ => Instruction::copy(Type::Predicate, false),
    });
    inputs.iter().for_each(|input| ptx.set(undefined, undefined | input.undefined));
    Value { register, undefined }
}

fn unary(ptx: &mut Builder, code: Code, to: Type, a: Register) -> Instruction {
    match code {
        Code::Neg => -a,
        Code::Sqrt => a.sqrt(),
        Code::Abs if to.is_unsigned_integer() => a.into(),
        Code::Abs => a.abs(),
        // `as` turns a NaN into zero, which `cvt` does for some types only.
        Code::Cast if a.ty().is_float() && to.is_integer() => {
            let converted = ptx.define(a.convert(to));
            ptx.define(a.is_nan()).select_bits(to, 0, converted)
        }
        Code::Cast => a.convert(to),
        _ => unreachable!("{code:?} does not take one value"),
    }
}

fn binary(ptx: &mut Builder, code: Code, a: Register, b: Register) -> Instruction {
    let mut test = |how| ptx.define(a.compare(how, b)).select_bits(Type::U32, 1, 0);
    match code {
        Code::Add => a + b,
        Code::Sub => a - b,
        Code::Mul => a * b,
        // PTX leaves MIN / -1 open.
        Code::Div if a.ty().is_signed_integer() => {
            let quotient = ptx.define(a / b);
            ptx.when(b.compare(Equal, -1), |ptx| ptx.set(quotient, -a));
            quotient.into()
        }
        Code::Div => a / b,
        Code::Min if a.ty().is_float() => better_float(ptx, Less, a, b),
        Code::Max if a.ty().is_float() => better_float(ptx, Greater, a, b),
        Code::Min => a.min(b),
        Code::Max => a.max(b),
        Code::Less => test(Less),
        Code::LessOrEqual => test(LessOrEqual),
        Code::Equal => test(Equal),
        Code::Greater => test(Greater),
        Code::GreaterOrEqual => test(GreaterOrEqual),
        _ => unreachable!("{code:?} does not take two values"),
    }
}

/// `b` if it is better than `a` or if `a` is a NaN, and otherwise `a`.
fn better_float(ptx: &mut Builder, better: Comparison, a: Register, b: Register) -> Instruction {
    let a_is_nan = ptx.define(a.is_nan());
    ptx.define(b.compare_or(better, a, a_is_nan)).select_bits(a.ty(), b, a)
}

/// A division by zero in the value that is not chosen does not count.
fn select(ptx: &mut Builder, test: Value, then: Value, otherwise: Value) -> Value {
    let holds = ptx.define(test.register.compare(NotEqual, 0));
    let register =
        ptx.define(holds.select_bits(then.register.ty(), then.register, otherwise.register));
    let undefined = ptx.define(otherwise.undefined);
    ptx.when(holds, |ptx| ptx.set(undefined, then.undefined));
    ptx.set(undefined, undefined | test.undefined);
    Value { register, undefined }
}

/// Fills the report as a panic would. `state` is the global address of the [`LaunchState`].
fn report_division_by_zero(ptx: &mut Builder, state: Register) {
    let in_state = |ty, offset| Address::global(ty, state).plus_bytes(offset);
    let failed_before =
        ptx.define(in_state(Type::U32, offset_of!(LaunchState, failed)).exchange(1));
    ptx.when(failed_before.compare(NotEqual, 0), Builder::exit);

    let report = ptx.define(in_state(Type::U64, offset_of!(LaunchState, report)).load());
    let in_report = |ty, offset| Address::generic(ty, report).plus_bytes(offset);
    let tag = ptx.define(Address::parameter(Type::U32, offset_of!(Header, tag)).load());
    ptx.store(in_report(Type::U32, offset_of!(Report, tag)), tag);
    ptx.store(in_report(Type::U32, offset_of!(Report, status)), Report::PANICKED);
    for (text, start, len) in [
        (DIVIDED_BY_ZERO, offset_of!(Report, message), offset_of!(Report, message_len)),
        ("<expression>", offset_of!(Report, file), offset_of!(Report, file_len)),
    ] {
        for (i, byte) in text.bytes().enumerate() {
            ptx.store(in_report(Type::U8, start).element(i), byte);
        }
        ptx.store(in_report(Type::U32, len), text.len());
    }
    ptx.exit();
}
