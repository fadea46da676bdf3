//! Integer arithmetic. It is done in 128 bits, and the destination keeps as many as it has.

use crate::instruction::{Integer, Product};
use crate::memory::UNWRITTEN;
use crate::types::Type;

pub fn evaluate(operation: Integer, ty: Type, [a, b, addend, _]: [u64; 4]) -> u64 {
    let (a, b) = (ty.integer(a), ty.integer(b));
    let result = match operation {
        Integer::Add => a + b,
        Integer::Subtract => a - b,
        Integer::Multiply(Product::High) => (a.wrapping_mul(b) >> ty.bits()) + i128::from(addend),
        Integer::Multiply(_) => a.wrapping_mul(b).wrapping_add(i128::from(addend)),
        // A GPU gives some value and does not trap, so LLVM moves a division above its test.
        Integer::Divide | Integer::Remainder if b == 0 => i128::from_ne_bytes([UNWRITTEN; 16]),
        Integer::Divide => a / b,
        Integer::Remainder => a % b,
        Integer::Absolute => a.abs(),
        Integer::Negate => -a,
        Integer::Minimum => a.min(b),
        Integer::Maximum => a.max(b),
    };
    result as u64
}

/// Gives the result and the new carry, which for a subtraction is a borrow.
pub fn with_carry(
    operation: Integer,
    ty: Type,
    [a, b, addend, _]: [u64; 4],
    carry: bool,
) -> (u64, bool) {
    let unsigned = |value| Type::Unsigned(ty.bits()).integer(value);
    let carry = i128::from(carry);
    let result = match operation {
        Integer::Add => unsigned(a) + unsigned(b) + carry,
        Integer::Subtract => unsigned(a) - unsigned(b) - carry,
        _ => unsigned(evaluate(operation, ty, [a, b, 0, 0])) + unsigned(addend) + carry,
    };
    (result as u64, result >> ty.bits() != 0)
}
