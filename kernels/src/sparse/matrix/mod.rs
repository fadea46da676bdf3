//! A sparse matrix on the device.

mod algebra;
mod assembly;
pub mod layout;
pub mod sliced;
mod tiled;
mod values;

use std::sync::Arc;

use warplend::Result;
use warplend::prelude::*;

pub use assembly::Assembly;

use self::layout::Layout;
use self::sliced::{SlicedMatrix, sliced_product};
use self::tiled::TiledMatrix;
use super::{CsrMatrix, Pattern, check_length, invalid};
use crate::{Real, Vector};

/// A sparse matrix on the device, stored to suit the lengths of its rows.
///
/// Its pattern is fixed, and its values can [change](Self::set_values). Clones share the storage,
/// and so do the solvers that are made of it: they all see new values.
#[derive(Clone, Debug)]
pub struct DeviceMatrix<T: Real> {
    columns: usize,
    entries: usize,
    /// The row offsets of its [`Pattern`].
    pub(super) offsets: Arc<DeviceBuffer<u32>>,
    pub(super) storage: Arc<Storage<T>>,
    pub(super) inverse_diagonal: Arc<DeviceBuffer<T>>,
}

#[derive(Debug)]
pub enum Storage<T: Real> {
    Sliced(SlicedMatrix<T>),
    Tiled(TiledMatrix<T>),
}

impl<T: Real> CsrMatrix<T> {
    /// Copies the matrix to the stream's device.
    pub fn upload(&self, stream: &Stream) -> Result<DeviceMatrix<T>> {
        // Choosing the storage waits for its stream, so it must not be behind the caller's work.
        let own = stream.device().stream()?;
        let mut matrix = DeviceMatrix::with_pattern(&own, Pattern::upload(&own, self)?)?;
        matrix.set_values(stream, &own.buffer_from(self.as_csr().2)?)?;
        Ok(matrix)
    }
}

impl<T: Real> DeviceMatrix<T> {
    /// A matrix of zeros with this pattern.
    fn with_pattern(stream: &Stream, pattern: Pattern) -> Result<Self> {
        let storage = match Layout::choose(stream, &pattern, size_of::<T>())? {
            Some(layout) => Storage::Sliced(SlicedMatrix::new(stream, layout)?),
            None => Storage::Tiled(TiledMatrix::new(stream, &pattern)?),
        };
        let mut inverse_diagonal = stream.scratch(pattern.rows().min(pattern.columns))?;
        stream.fill(&mut inverse_diagonal, T::ONE)?;
        Ok(Self {
            columns: pattern.columns,
            entries: pattern.entries(),
            offsets: pattern.offsets.into(),
            storage: storage.into(),
            inverse_diagonal: inverse_diagonal.into(),
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of stored entries.
    pub fn entries(&self) -> usize {
        self.entries
    }

    /// Queues `y = A x`. It gives the same bits on every run.
    pub fn multiply<'h>(
        &self,
        queue: &impl Queue<'h>,
        x: &Vector<T>,
        y: &mut Vector<T>,
    ) -> Result<()> {
        check_length("x", x.len(), self.columns, "columns")?;
        check_length("y", y.len(), self.rows(), "rows")?;
        match &*self.storage {
            Storage::Sliced(a) => {
                sliced_product::<T>(queue, self.rows(), a.arguments(), x, write_only(y)).map(drop)
            }
            Storage::Tiled(a) => a.multiply(queue, &self.offsets, x, y),
        }
    }

    /// Its storage, if another kernel can have the product built in.
    pub(super) fn sliced(&self) -> Option<&SlicedMatrix<T>> {
        if let Storage::Sliced(sliced) = &*self.storage { Some(sliced) } else { None }
    }

    pub(super) fn check_square(&self, who: &str) -> Result<()> {
        let (rows, columns) = (self.rows(), self.columns);
        if rows == columns {
            return Ok(());
        }
        Err(invalid(format!("{who} needs a square matrix, and this one is {rows} x {columns}")))
    }
}
