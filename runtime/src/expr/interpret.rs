//! Runs postfix code on the CPU. `ptx.rs` is its twin: the two must give the same bits.

use smallvec::SmallVec;

use super::number::{Kind, Sealed};
use super::postfix::{Code, Op};

#[derive(Clone, Copy)]
struct Value {
    kind: Kind,
    /// `None` if it depends on an integer division by zero.
    bits: Option<u64>,
}

/// The bits of the values that `ops` leave on the stack, or `None` after a division by zero.
///
/// # Safety
/// The operand of each `Load` is the address of a readable value of that op's type.
pub(super) unsafe fn run(ops: &[Op], operands: &[u64]) -> Option<SmallVec<[u64; 8]>> {
    let mut operands = operands.iter().copied();
    let mut stack = SmallVec::<[Value; 8]>::new();
    for &Op { code, kind } in ops {
        let base = stack.len() - code.arity();
        let bits = match stack[base..] {
            [] if code == Code::Constant => operands.next(),
            // SAFETY: the caller vouches for the address.
            [] => operands.next().map(|address| unsafe { load(address, kind) }),
            [a] if code == Code::Cast => a.bits.map(|bits| cast(bits, a.kind, kind)),
            [a] => a.bits.and_then(|bits| compute(code, kind, bits, bits)),
            [a, b] => a.bits.zip(b.bits).and_then(|(x, y)| compute(code, a.kind, x, y)),
            [test, a, b, ..] => test.bits.and_then(|test| if test != 0 { a.bits } else { b.bits }),
        };
        stack.truncate(base);
        stack.push(Value { kind, bits });
    }
    stack.iter().map(|value| value.bits).collect()
}

unsafe fn load(address: u64, kind: Kind) -> u64 {
    // SAFETY: `run`'s caller vouches for a value of this size at the address.
    unsafe {
        match kind.bits() {
            32 => (address as *const u32).read().into(),
            _ => (address as *const u64).read(),
        }
    }
}

fn decode<T: bytemuck::Pod>(bits: u64) -> T {
    match size_of::<T>() {
        4 => bytemuck::cast(bits as u32),
        _ => bytemuck::cast(bits),
    }
}

fn cast(bits: u64, from: Kind, to: Kind) -> u64 {
    macro_rules! from {
        ($from:ty) => {{
            let value = decode::<$from>(bits);
            match to {
                Kind::F32 => (value as f32).into_word(),
                Kind::F64 => (value as f64).into_word(),
                Kind::I32 => (value as i32).into_word(),
                Kind::I64 => (value as i64).into_word(),
                Kind::U32 => (value as u32).into_word(),
                Kind::U64 => (value as u64).into_word(),
            }
        }};
    }
    match from {
        Kind::F32 => from!(f32),
        Kind::F64 => from!(f64),
        Kind::I32 => from!(i32),
        Kind::I64 => from!(i64),
        Kind::U32 => from!(u32),
        Kind::U64 => from!(u64),
    }
}

/// Applies an operation on one or two values of type `kind`. One that takes a single value ignores `b`.
fn compute(code: Code, kind: Kind, a: u64, b: u64) -> Option<u64> {
    macro_rules! float {
        ($float:ty) => {{
            let (a, b) = (decode::<$float>(a), decode::<$float>(b));
            let value = match code {
                Code::Neg => -a,
                Code::Abs => a.abs(),
                Code::Sqrt => a.sqrt(),
                Code::Add => a + b,
                Code::Sub => a - b,
                Code::Mul => a * b,
                Code::Div => a / b,
                // The primitives' `min` and `max` leave the choice between 0.0 and -0.0 open.
                Code::Min if b < a || a.is_nan() => b,
                Code::Max if b > a || a.is_nan() => b,
                Code::Min | Code::Max => a,
                _ => return Some(compare(code, a, b)),
            };
            Some(value.into_word())
        }};
    }
    macro_rules! integer {
        ($integer:ty) => {{
            let (a, b) = (decode::<$integer>(a), decode::<$integer>(b));
            let value = match code {
                Code::Neg => a.wrapping_neg(),
                Code::Abs => a.abs_diff(0) as $integer,
                Code::Add => a.wrapping_add(b),
                Code::Sub => a.wrapping_sub(b),
                Code::Mul => a.wrapping_mul(b),
                Code::Div if b == 0 => return None,
                Code::Div => a.wrapping_div(b),
                Code::Min => a.min(b),
                Code::Max => a.max(b),
                _ => return Some(compare(code, a, b)),
            };
            Some(value.into_word())
        }};
    }
    match kind {
        Kind::F32 => float!(f32),
        Kind::F64 => float!(f64),
        Kind::I32 => integer!(i32),
        Kind::I64 => integer!(i64),
        Kind::U32 => integer!(u32),
        Kind::U64 => integer!(u64),
    }
}

fn compare<T: PartialOrd>(code: Code, a: T, b: T) -> u64 {
    u64::from(match code {
        Code::Less => a < b,
        Code::LessOrEqual => a <= b,
        Code::Equal => a == b,
        Code::Greater => a > b,
        Code::GreaterOrEqual => a >= b,
        _ => unreachable!("{code:?} is not a comparison"),
    })
}
