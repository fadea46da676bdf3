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

/// A sparse matrix on the device, for products and for a [`Solver`](super::Solver).
///
/// It comes from [`CsrMatrix::upload`] or from an [`Assembly`]. Its pattern is fixed, and its
/// values can [change](Self::set_values). Clones share the storage, and so do the solvers that are
/// made of it: they all see new values.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
/// use warplend_kernels::Vector;
/// use warplend_kernels::sparse::CsrMatrix;
///
/// let stream = Device::auto()?.stream()?;
/// let triplets = [(0, 0, 2.0f32), (0, 1, 1.0), (1, 1, 3.0)];
/// let a = CsrMatrix::from_triplets(2, 2, &triplets)?.upload(&stream)?;
/// let x = Vector::from_slice(&stream, &[1.0, 10.0])?;
/// let mut y = Vector::zeros(&stream, 2)?;
/// a.multiply(&stream, &x, &mut y)?;
/// assert_eq!(y.to_vec()?, [12.0, 30.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// The storage is chosen to suit the pattern:
///
/// | Pattern | Storage | A product takes |
/// |---|---|---|
/// | a stencil or a band | values by diagonals, with no column indices | one launch |
/// | other rows of similar length | sliced ELLPACK: values and indices, padded to the longest of each 32 rows | one launch |
/// | any other | compressed rows | up to two launches |
///
/// It also keeps an offset and the inverse of the diagonal entry for each row. A clone copies
/// nothing on the device.
///
/// Making a matrix waits for the device, to choose the storage. [`multiply`](Self::multiply) and
/// [`set_values`](Self::set_values) never wait, and can be recorded in a graph.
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
    ///
    /// It waits for the analysis of the pattern, which runs on a stream of its own, and not for the
    /// work that `stream` already has.
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for the matrix, and for a second copy while it is
    /// arranged. See also [the common errors](crate#errors).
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
    ///
    /// # Errors
    /// `InvalidInput` unless `x` has an element for each column, and `y` one for each row. See also
    /// [the common errors](crate#errors).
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
