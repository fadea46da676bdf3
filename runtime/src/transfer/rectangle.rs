//! The shape of a strided copy.

use crate::backend::{Address, Transfer};
use crate::error::{Error, Result};

/// Rows of elements, which lie a pitch apart in the source and in the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rectangle {
    rows: usize,
    columns: usize,
    from_pitch: usize,
    to_pitch: usize,
}

impl Rectangle {
    /// A rectangle whose rows are packed on both sides.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, columns, from_pitch: columns, to_pitch: columns }
    }

    /// Sets the distance between the source's rows, in elements.
    #[must_use]
    pub fn source_pitch(self, from_pitch: usize) -> Self {
        Self { from_pitch, ..self }
    }

    /// Sets the distance between the target's rows, in elements.
    #[must_use]
    pub fn target_pitch(self, to_pitch: usize) -> Self {
        Self { to_pitch, ..self }
    }

    /// Each end is an address and a size in bytes.
    pub(crate) fn transfer<T>(
        self,
        from: (Address, usize),
        to: (Address, usize),
    ) -> Result<Transfer> {
        let Self { rows, columns, .. } = self;
        if rows == 0 || columns == 0 {
            return Ok(Transfer::linear(to.0, from.0, 0));
        }
        let end = |side: &str, (address, bytes): (Address, usize), pitch: usize| {
            let needed = (rows - 1).saturating_mul(pitch).saturating_add(columns);
            let len = bytes / size_of::<T>();
            if pitch < columns {
                Err(Error::invalid(format!(
                    "the {side}'s pitch is {pitch}, but must be at least the {columns} columns"
                )))
            } else if needed > len {
                Err(Error::invalid(format!(
                    "{rows} rows of {columns} at a pitch of {pitch} need {needed} elements, but the {side} has {len}"
                )))
            } else {
                Ok((address, if rows == 1 { columns } else { pitch } * size_of::<T>()))
            }
        };
        Ok(Transfer {
            from: end("source", from, self.from_pitch)?,
            to: end("target", to, self.to_pitch)?,
            bytes: columns * size_of::<T>(),
            rows,
        })
    }
}
