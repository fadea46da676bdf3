//! The driver's `vprintf`, for strings and integers with no width or precision.

use crate::Result;
use crate::error::bail;
use crate::memory::{Memory, Space, value_of};
use crate::types::Type;

/// Gives the number of values that it printed.
pub fn vprintf(memory: &mut Memory, format: u64, values: u64, out: &mut Vec<u8>) -> Result<u64> {
    let mut format = c_string(memory, format)?.into_iter().peekable();
    let mut next_value = values;
    let mut count = 0;
    while let Some(byte) = format.next() {
        if byte != b'%' || format.next_if_eq(&b'%').is_some() {
            out.push(byte);
            continue;
        }
        let mut bits = 32;
        while format.next_if_eq(&b'l').is_some() {
            bits = 64;
        }
        let conversion = format.next().unwrap_or(b'%');
        let ty = match conversion {
            b's' => Type::Unsigned(64),
            b'd' | b'i' => Type::Signed(bits),
            b'u' | b'x' | b'c' => Type::Unsigned(bits),
            other => bail!("the simulator does not know the format `%{}`", char::from(other)),
        };
        let address = next_value.next_multiple_of(ty.bytes() as u64);
        let value = value_of(memory.readable(Space::Generic, address, ty.bytes())?);
        next_value = address + ty.bytes() as u64;
        count += 1;
        out.extend(match conversion {
            b's' => c_string(memory, value)?,
            b'c' => vec![value as u8],
            b'x' => format!("{value:x}").into_bytes(),
            _ => ty.integer(value).to_string().into_bytes(),
        });
    }
    Ok(count)
}

fn c_string(memory: &mut Memory, start: u64) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    loop {
        match memory.readable(Space::Generic, start + text.len() as u64, 1)?[0] {
            0 => return Ok(text),
            byte => text.push(byte),
        }
    }
}
