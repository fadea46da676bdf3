//! A sparse matrix on the device.

use std::sync::Arc;

use warplend::Result;
use warplend::prelude::*;

use super::sliced::{SlicedMatrix, sliced_product};
use super::tiled::TiledMatrix;
use super::{CsrMatrix, check_length};
use crate::{Real, Vector};

/// A sparse matrix on the device, stored to suit the lengths of its rows. Clones share the storage.
#[derive(Clone, Debug)]
pub struct DeviceMatrix<T: Real> {
    rows: usize,
    columns: usize,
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
        let storage = match SlicedMatrix::upload(stream, self)? {
            Some(sliced) => Storage::Sliced(sliced),
            None => Storage::Tiled(TiledMatrix::upload(stream, self)?),
        };
        let inverse: Vec<_> =
            self.jacobi_diagonal().into_iter().map(|entry| T::ONE / entry).collect();
        Ok(DeviceMatrix {
            rows: self.rows(),
            columns: self.columns(),
            storage: storage.into(),
            inverse_diagonal: stream.buffer_from(inverse)?.into(),
        })
    }
}

impl<T: Real> DeviceMatrix<T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Queues `y = A x`. It gives the same bits on every run.
    pub fn multiply<'h>(
        &self,
        queue: &impl Queue<'h>,
        x: &Vector<T>,
        y: &mut Vector<T>,
    ) -> Result<()> {
        check_length("x", x.len(), self.columns, "columns")?;
        check_length("y", y.len(), self.rows, "rows")?;
        match &*self.storage {
            Storage::Sliced(a) => {
                sliced_product::<T>(queue, self.rows, a.arguments(), x, write_only(y)).map(drop)
            }
            Storage::Tiled(a) => a.multiply(queue, x, y),
        }
    }
}
