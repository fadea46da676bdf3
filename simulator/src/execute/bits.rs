//! Logic, shifts and bit fields.

use crate::instruction::Bits;
use crate::types::{Type, low_bits};

pub fn evaluate(operation: Bits, ty: Type, [a, b, c, d]: [u64; 4]) -> u64 {
    let width = ty.bits();
    let a = a & low_bits(width);
    match operation {
        Bits::And => a & b,
        Bits::Or => a | b,
        Bits::Xor => a ^ b,
        Bits::Not => !a,
        // A distance is clamped to the width, where a CPU would wrap it.
        Bits::ShiftLeft => (u128::from(a) << (b as u32).min(width)) as u64,
        Bits::ShiftRight => (ty.integer(a) >> (b as u32).min(width)) as u64,
        Bits::FunnelShift { is_left, wraps } => {
            let distance = if wraps { c as u32 % 32 } else { (c as u32).min(32) };
            let both = b << 32 | a;
            if is_left { both << distance >> 32 } else { both >> distance }
        }
        Bits::CountOnes => a.count_ones().into(),
        Bits::LeadingZeros => (a.leading_zeros() - (64 - width)).into(),
        Bits::Reverse => a.reverse_bits() >> (64 - width),
        Bits::ExtractField => {
            match (u32::from(b as u8).min(width), u32::from(c as u8).min(width)) {
                (_, 0) => 0,
                (start, len) => {
                    let field =
                        if ty.is_signed() { Type::Signed(len) } else { Type::Unsigned(len) };
                    field.integer((ty.integer(a) >> start) as u64) as u64
                }
            }
        }
        Bits::InsertField => {
            let start = u32::from(c as u8);
            let field = low_bits(u32::from(d as u8).min(width)).unbounded_shl(start);
            b & !field | a.unbounded_shl(start) & field
        }
        Bits::Permute => {
            let bytes = (b << 32 | a).to_le_bytes();
            let pick = |position: u32| {
                let selector = (c >> (4 * position)) as usize;
                let byte = bytes[selector & 7];
                // The selector's top bit asks for the byte's sign in all eight bits.
                if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
            };
            u32::from_le_bytes([0, 1, 2, 3].map(pick)).into()
        }
    }
}
