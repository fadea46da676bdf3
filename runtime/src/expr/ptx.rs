//! Writes postfix code as PTX. `interpret.rs` is its twin: the two must give the same bits.

use std::mem::offset_of;

use warplend_device::abi::{Header, LaunchState, Report};

use super::number::Kind;
use super::postfix::{Code, Op};

/// The header, and a word that only the CPU uses.
const HEADER_BYTES: usize = size_of::<Header>() + 8;
pub(super) const DIVIDED_BY_ZERO: &str = "attempt to divide by zero";

/// Fills the report as a panic would.
fn report_division_by_zero() -> String {
    let store = |offset: usize, value: usize| format!("st.u32 [%wide+{offset}], {value};\n");
    let mut code = format!(
        "DIVIDED_BY_ZERO:\natom.global.exch.b32 %narrow, [%state], 1;\nsetp.ne.u32 %flag, %narrow, 0;\n@%flag ret;\n\
         ld.global.u64 %wide, [%state+{}];\nld.param.u32 %narrow, [arguments+{}];\nst.u32 [%wide+{}], %narrow;\n",
        offset_of!(LaunchState, report),
        offset_of!(Header, tag),
        offset_of!(Report, tag),
    );
    code += &store(offset_of!(Report, status), Report::PANICKED as usize);
    for (text, start, len) in [
        (DIVIDED_BY_ZERO, offset_of!(Report, message), offset_of!(Report, message_len)),
        ("<expression>", offset_of!(Report, file), offset_of!(Report, file_len)),
    ] {
        code.extend(
            (start..)
                .zip(text.bytes())
                .map(|(offset, byte)| format!("st.u8 [%wide+{offset}], {byte};\n")),
        );
        code += &store(len, text.len());
    }
    code
}

/// A value on the stack. Value `n` is in the register `%e<n>`, and the predicate `%undefined<n>`
/// says whether it depends on an integer division by zero.
#[derive(Clone, Copy)]
struct Value {
    number: usize,
    kind: Kind,
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "%e{}", self.number)
    }
}

/// A module whose kernel works out `ops` and then runs `body`, which takes `words` arguments.
pub(super) fn module(name: &str, ops: &[Op], words: usize, body: &str) -> String {
    let mut code = String::new();
    let mut stack = Vec::new();
    let mut offset = HEADER_BYTES;
    for (number, op) in ops.iter().enumerate() {
        let inputs = stack.split_off(stack.len() - op.code.arity());
        let out = Value { number, kind: op.kind };
        code += &format!(".reg .b{} {out};\n", out.kind.bits());
        code += &instructions(op.code, out, &inputs, offset);
        code += &definedness(op.code, out, &inputs);
        offset += if inputs.is_empty() { 8 } else { 0 };
        stack.push(out);
    }
    let can_fail = ops.iter().any(|op| op.code == Code::Div && !op.kind.is_float());
    for (i, value) in stack.iter().enumerate() {
        let bits = value.kind.bits();
        code += &format!(".reg .b{bits} %value{i};\nmov.b{bits} %value{i}, {value};\n");
        if can_fail {
            code += &format!("@%undefined{} bra DIVIDED_BY_ZERO;\n", value.number);
        }
    }
    for i in 0..words {
        code += &format!(".reg .b64 %word{i};\nld.param.b64 %word{i}, [arguments+{offset}];\n");
        offset += 8;
    }
    format!(
        ".version 7.8
.target sm_75
.address_size 64
.visible .entry {name}(.param .align 8 .b8 arguments[{offset}])
{{
.reg .pred %flag, %undefined<{values}>;
.reg .b32 %narrow;
.reg .b64 %wide, %state, %ticket;
ld.param.b64 %state, [arguments+{state}];
cvta.to.global.u64 %state, %state;
add.u64 %ticket, %state, {ticket};
{code}{{
{body}}}
ret;
{failure}}}
",
        values = ops.len() + 1,
        state = offset_of!(Header, state),
        ticket = offset_of!(LaunchState, ticket),
        failure = if can_fail { report_division_by_zero() } else { String::new() },
    )
}

fn suffix(kind: Kind) -> &'static str {
    match kind {
        Kind::F32 => "f32",
        Kind::F64 => "f64",
        Kind::I32 => "s32",
        Kind::I64 => "s64",
        Kind::U32 => "u32",
        Kind::U64 => "u64",
    }
}

/// Sets `out`. An operand is read at `offset` in the arguments.
fn instructions(code: Code, out: Value, inputs: &[Value], offset: usize) -> String {
    let bits = out.kind.bits();
    match *inputs {
        [] if code == Code::Constant => format!("ld.param.b{bits} {out}, [arguments+{offset}];\n"),
        [] => format!(
            "ld.param.b64 %wide, [arguments+{offset}];\ncvta.to.global.u64 %wide, %wide;\n\
             ld.global.b{bits} {out}, [%wide];\n"
        ),
        [a] => unary(code, out, a),
        [a, b] => binary(code, out, a, b),
        [test, a, b, ..] => {
            format!("setp.ne.u32 %flag, {test}, 0;\nselp.b{bits} {out}, {a}, {b}, %flag;\n")
        }
    }
}

fn unary(code: Code, out: Value, a: Value) -> String {
    let (to, from, bits) = (suffix(out.kind), suffix(a.kind), out.kind.bits());
    let unsigned = !a.kind.is_float() && !a.kind.is_signed_integer();
    let instruction = match code {
        Code::Neg => format!("neg.{to}"),
        Code::Sqrt => format!("sqrt.rn.{to}"),
        Code::Abs if !unsigned => format!("abs.{to}"),
        _ if a.kind == out.kind => format!("mov.b{bits}"),
        _ if (a.kind, out.kind) == (Kind::F32, Kind::F64) => "cvt.f64.f32".into(),
        _ if out.kind.is_float() => format!("cvt.rn.{to}.{from}"),
        // `as` turns a NaN into zero, which `cvt` does for some types only.
        _ if a.kind.is_float() => {
            return format!(
                "cvt.rzi.{to}.{from} {out}, {a};\nsetp.nan.{from} %flag, {a}, {a};\n\
                 selp.b{bits} {out}, 0, {out}, %flag;\n"
            );
        }
        _ => format!("cvt.{to}.{from}"),
    };
    format!("{instruction} {out}, {a};\n")
}

fn binary(code: Code, out: Value, a: Value, b: Value) -> String {
    let (t, bits, float) = (suffix(a.kind), a.kind.bits(), a.kind.is_float());
    // An explicit rounding mode keeps the driver from fusing a product with a sum.
    let rounded = if float { ".rn" } else { "" };
    let plain = |name: &str, mode: &str| format!("{name}{mode}.{t} {out}, {a}, {b};\n");
    let test =
        |how: &str| format!("setp.{how}.{t} %flag, {a}, {b};\nselp.b32 {out}, 1, 0, %flag;\n");
    let pick = |how: &str| {
        format!(
            "setp.nan.{t} %flag, {a}, {a};\nsetp.{how}.or.{t} %flag, {b}, {a}, %flag;\n\
             selp.b{bits} {out}, {b}, {a}, %flag;\n"
        )
    };
    match code {
        Code::Add => plain("add", rounded),
        Code::Sub => plain("sub", rounded),
        Code::Mul => plain("mul", if float { rounded } else { ".lo" }),
        // PTX leaves MIN / -1 open.
        Code::Div if a.kind.is_signed_integer() => {
            plain("div", "") + &format!("setp.eq.{t} %flag, {b}, -1;\n@%flag neg.{t} {out}, {a};\n")
        }
        Code::Div => plain("div", rounded),
        Code::Min if float => pick("lt"),
        Code::Max if float => pick("gt"),
        Code::Min => plain("min", ""),
        Code::Max => plain("max", ""),
        Code::Less => test("lt"),
        Code::LessOrEqual => test("le"),
        Code::Equal => test("eq"),
        Code::Greater => test("gt"),
        Code::GreaterOrEqual => test("ge"),
        _ => unreachable!("{code:?} does not take two values"),
    }
}

/// Sets `out`'s `%undefined` predicate. The driver folds it away where there is no division.
fn definedness(code: Code, out: Value, inputs: &[Value]) -> String {
    let undefined = |value: Value| format!("%undefined{}", value.number);
    let result = undefined(out);
    let own = match *inputs {
        [_, divisor] if code == Code::Div && !out.kind.is_float() => {
            format!("setp.eq.{} {result}, {divisor}, 0;\n", suffix(out.kind))
        }
        // Only the chosen value counts. `%flag` still holds the choice.
        [test, a, b] => {
            let (test, a, b) = (undefined(test), undefined(a), undefined(b));
            return format!(
                "mov.pred {result}, {b};\n@%flag mov.pred {result}, {a};\n\
                 or.pred {result}, {result}, {test};\n"
            );
        }
        _ => format!("mov.pred {result}, 0;\n"),
    };
    let inherit = |&input| format!("or.pred {result}, {result}, {};\n", undefined(input));
    own + &inputs.iter().map(inherit).collect::<String>()
}
