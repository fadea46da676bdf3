//! Reading a device matrix's entries, and changing their values.

use warplend::Result;
use warplend::prelude::*;

use super::sliced::{list_entries, place_values};
use super::{DeviceMatrix, Storage};
use crate::Real;
use crate::sparse::compressed::{Compressed, invert_diagonal};
use crate::sparse::{CsrMatrix, Pattern, check_length, invalid};

impl<T: Real> DeviceMatrix<T> {
    /// Queues a change of all values. They come row by row, as in the [`pattern`](Self::pattern).
    ///
    /// It can be recorded, and costs little more than a copy. Solvers and [`Jacobi`] follow by
    /// themselves. Other preconditioners keep what they have computed until they are refreshed.
    ///
    /// # Examples
    /// ```
    /// use warplend::prelude::*;
    /// use warplend_kernels::sparse::{CsrMatrix, Stencil};
    ///
    /// #[kernel]
    /// fn heat_step(t: Thread, offsets: &[u32], indices: &[u32], dt: f64, values: Cells<f64>) {
    ///     let row = t.global_index();
    ///     if let Some(&[start, end]) = offsets.get(row..row + 2) {
    ///         for entry in start as usize..end as usize {
    ///             let is_diagonal = indices[entry] as usize == row;
    ///             values.set(entry, if is_diagonal { 1.0 + 4.0 * dt } else { -dt });
    ///         }
    ///     }
    /// }
    ///
    /// let stream = Device::auto()?.stream()?;
    /// let mut a = CsrMatrix::laplacian_2d([8, 8], Stencil::Star)?.upload(&stream)?;
    /// let pattern = a.pattern(&stream)?;
    /// let mut values = stream.zeros(a.entries())?;
    /// heat_step(&stream, a.rows(), pattern.offsets(), pattern.indices(), 0.5, &mut values)?;
    /// a.set_values(&stream, &values)?;
    /// assert_eq!(a.download(&stream)?.row(0).1, [3.0, -0.5, -0.5]);
    /// # Ok::<(), warplend::Error>(())
    /// ```
    ///
    /// # Errors
    /// `InvalidInput` unless there is one value for each entry. See also [the common
    /// errors](crate#errors).
    ///
    /// [`Jacobi`]: crate::sparse::Jacobi
    pub fn set_values<'h>(
        &mut self,
        queue: &impl Queue<'h>,
        values: &impl DeviceSlice<Element = T>,
    ) -> Result<()> {
        let values = values.as_view();
        check_length("the buffer of values", values.len(), self.entries, "entries")?;
        let stored = match &*self.storage {
            Storage::Sliced(a) => &a.values,
            Storage::Tiled(a) => &a.values,
        };
        // SAFETY: no call below gets one of these buffers twice, since the caller cannot name them.
        let (mut stored, mut inverse) = unsafe { (stored.alias(), self.inverse_diagonal.alias()) };
        let rows = self.rows();
        let inverse = write_only(&mut inverse);
        match &*self.storage {
            Storage::Sliced(a) => {
                let slices = a.layout.arguments();
                let stored = write_only(&mut stored);
                place_values::<T>(queue, rows, slices, &*self.offsets, values, stored, inverse)?;
            }
            Storage::Tiled(a) => {
                queue.copy(&values, &mut stored.view_mut(..values.len()))?;
                invert_diagonal::<T>(queue, rows, a.entries(&self.offsets), values, inverse)?;
            }
        }
        Ok(())
    }

    /// Takes the values of a matrix on the host. It waits for the stream, to compare the patterns.
    ///
    /// # Errors
    /// `InvalidInput` if the sizes or the patterns differ. The message names the first row that
    /// does, and the values stay as they were. See also [the common errors](crate#errors).
    pub fn upload_values(&mut self, stream: &Stream, matrix: &CsrMatrix<T>) -> Result<()> {
        let (ours, theirs) = ([self.rows(), self.columns], [matrix.rows(), matrix.columns()]);
        if ours != theirs {
            return Err(invalid(format!(
                "a {} x {} matrix cannot take the values of a {} x {} one: \
                 upload that as a new matrix",
                ours[0], ours[1], theirs[0], theirs[1]
            )));
        }
        let pattern = self.pattern(stream)?;
        let offsets = stream.to_vec(&pattern.offsets)?;
        let indices = stream.to_vec(&pattern.indices)?;
        let columns_of = |row: usize| &indices[offsets[row] as usize..offsets[row + 1] as usize];
        if let Some(row) = (0..self.rows()).find(|&row| columns_of(row) != matrix.row(row).0) {
            return Err(invalid(format!(
                "the pattern has changed in row {row} (counting from 0), and only values can: \
                 keep the old entries as zeros, or upload a new matrix"
            )));
        }
        self.set_values(stream, &stream.buffer_from(matrix.as_csr().2)?)
    }

    /// Queues a copy of its pattern.
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for the copy. See also [the common
    /// errors](crate#errors).
    pub fn pattern<'h>(&self, queue: &impl Queue<'h>) -> Result<Pattern> {
        let mut offsets = queue.scratch(self.offsets.len())?;
        let mut indices = queue.scratch(self.entries)?;
        queue.copy(&*self.offsets, &mut offsets)?;
        self.list(queue, &mut indices, &mut queue.scratch(0)?)?;
        Ok(Pattern { columns: self.columns, offsets, indices })
    }

    /// Queues a copy of its values, in the order of the [`pattern`](Self::pattern).
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for the copy. See also [the common
    /// errors](crate#errors).
    pub fn values<'h>(&self, queue: &impl Queue<'h>) -> Result<DeviceBuffer<T>> {
        let mut values = queue.scratch(self.entries)?;
        self.list(queue, &mut queue.scratch(0)?, &mut values)?;
        Ok(values)
    }

    /// Copies the matrix to the host, and waits for that.
    ///
    /// # Errors
    /// The error of the work that set the values, if that failed. `OutOfMemory` if the device has
    /// no room for a copy in compressed rows. See also [the common errors](crate#errors).
    pub fn download(&self, stream: &Stream) -> Result<CsrMatrix<T>> {
        let Compressed { pattern, values } = self.compressed(stream)?;
        Ok(CsrMatrix {
            columns: self.columns,
            offsets: stream.to_vec(&pattern.offsets)?,
            indices: stream.to_vec(&pattern.indices)?,
            values: stream.to_vec(&values)?,
        })
    }

    pub(in crate::sparse) fn compressed(&self, stream: &Stream) -> Result<Compressed<T>> {
        Ok(Compressed { pattern: self.pattern(stream)?, values: self.values(stream)? })
    }

    /// Each buffer is empty, or has an element for each entry.
    pub(in crate::sparse) fn list<'h>(
        &self,
        queue: &impl Queue<'h>,
        indices: &mut DeviceBuffer<u32>,
        values: &mut DeviceBuffer<T>,
    ) -> Result<()> {
        match &*self.storage {
            Storage::Sliced(a) => {
                let (indices, values) = (write_only(indices), write_only(values));
                list_entries::<T>(
                    queue,
                    self.rows(),
                    a.arguments(),
                    &*self.offsets,
                    indices,
                    values,
                )?;
            }
            Storage::Tiled(a) => {
                queue.copy(&a.indices.view(..indices.len()), indices)?;
                queue.copy(&a.values.view(..values.len()), values)?;
            }
        }
        Ok(())
    }
}
