//! Integer arithmetic. It is done in 128 bits, and the destination keeps as many as it has.

use crate::Result;
use crate::error::bail;
use crate::instruction::{Integer, Product};
use crate::types::Type;

pub fn evaluate(operation: Integer, ty: Type, [a, b, addend, _]: [u64; 4]) -> Result<u64> {
    let (a, b) = (ty.integer(a), ty.integer(b));
    let result = match operation {
        Integer::Add => a + b,
        Integer::Subtract => a - b,
        Integer::Multiply(Product::High) => (a.wrapping_mul(b) >> ty.bits()) + i128::from(addend),
        Integer::Multiply(_) => a.wrapping_mul(b).wrapping_add(i128::from(addend)),
        Integer::Divide | Integer::Remainder if b == 0 => {
            bail!("the result of a division by zero is not specified")
        }
        Integer::Divide => a / b,
        Integer::Remainder => a % b,
        Integer::Absolute => a.abs(),
        Integer::Negate => -a,
        Integer::Minimum => a.min(b),
        Integer::Maximum => a.max(b),
    };
    Ok(result as u64)
}

/// Gives the result and the new carry, which for a subtraction is a borrow.
pub fn with_carry(
    operation: Integer,
    ty: Type,
    [a, b, addend, _]: [u64; 4],
    carry: bool,
) -> Result<(u64, bool)> {
    let unsigned = |value| Type::Unsigned(ty.bits()).integer(value);
    let carry = i128::from(carry);
    let result = match operation {
        Integer::Add => unsigned(a) + unsigned(b) + carry,
        Integer::Subtract => unsigned(a) - unsigned(b) - carry,
        _ => unsigned(evaluate(operation, ty, [a, b, 0, 0])?) + unsigned(addend) + carry,
    };
    Ok((result as u64, result >> ty.bits() != 0))
}
