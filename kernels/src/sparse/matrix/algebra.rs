//! Matrices that are made of others, on the device.

use warplend::Result;
use warplend::prelude::*;

use super::DeviceMatrix;
use crate::Real;
use crate::sparse::compressed::Compressed;
use crate::sparse::{Pattern, invalid};

impl<T: Real> DeviceMatrix<T> {
    /// The transpose, as a new matrix. It waits for the stream, to learn the sizes.
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for the result, and for working copies of both
    /// matrices. See also [the common errors](crate#errors).
    pub fn transpose(&self, stream: &Stream) -> Result<Self> {
        let a = self.compressed(stream)?;
        let mut transposed = Compressed::with_pattern(stream, a.pattern.transpose(stream)?)?;
        transposed.set_to_transpose(stream, &a)?;
        Self::from_compressed(stream, transposed)
    }

    /// This matrix times `right`, as a new matrix. It waits for the stream, to learn the sizes.
    ///
    /// An entry whose terms cancel stays in the pattern. The bits are the same on every run and
    /// device.
    ///
    /// # Errors
    /// `InvalidInput` unless `right` has as many rows as this has columns, or if the product or the
    /// tables that collect its pattern need 2^32 entries or more. See also [the common
    /// errors](crate#errors).
    pub fn product(&self, stream: &Stream, right: &Self) -> Result<Self> {
        if self.columns() != right.rows() {
            return Err(invalid(format!(
                "a matrix of {} columns cannot be multiplied by one of {} rows: \
                 the two must be equal",
                self.columns(),
                right.rows()
            )));
        }
        let (a, b) = (self.compressed(stream)?, right.compressed(stream)?);
        let pattern = Pattern::of_product(stream, a.pattern.arguments(), &b.pattern)?;
        let mut product = Compressed::with_pattern(stream, pattern)?;
        product.pattern.multiply(stream, [a.parts(), b.parts()], &mut product.values)?;
        Self::from_compressed(stream, product)
    }

    fn from_compressed(stream: &Stream, compressed: Compressed<T>) -> Result<Self> {
        let mut matrix = Self::with_pattern(stream, compressed.pattern)?;
        matrix.set_values(stream, &compressed.values)?;
        Ok(matrix)
    }
}
