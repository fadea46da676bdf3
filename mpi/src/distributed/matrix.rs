//! A square sparse matrix that is split by rows among the ranks.

use std::cell::RefCell;
use std::rc::Rc;

use warplend::prelude::*;
use warplend::{Error, Recorder, Result};
use warplend_kernels::sparse::team::Script;
use warplend_kernels::sparse::{CsrMatrix, DeviceMatrix, LinearOperator};
use warplend_kernels::{Real, Vector};

use super::{DistributedVector, Halo, Partition};
use crate::invalid;

/// A square sparse matrix of which each rank has its own rows.
///
/// Choose it over a [`DeviceMatrix`] when one device has too little memory or speed for the
/// problem. Its values are fixed: for new ones, make a new matrix.
///
/// # Examples
/// ```no_run
/// # use warplend::prelude::*;
/// # use warplend_mpi::mpi::{self, Threading};
/// # use warplend_mpi::Communicator;
/// use warplend_mpi::{DistributedMatrix, DistributedVector, Partition};
///
/// # let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
/// # let ranks = Communicator::new(&universe.world())?;
/// # let stream = ranks.device().stream()?;
/// // This matrix moves each element up one row.
/// let rows = Partition::even(&ranks, 4)?;
/// let triplets = rows.owned().map(|row| (row, (row + 1) % 4, 1.0));
/// let a = DistributedMatrix::from_triplets(&stream, &rows, triplets)?;
///
/// let x = DistributedVector::from_fn(&stream, &rows, |row| row as f64)?;
/// let mut y = DistributedVector::zeros(&stream, &rows)?;
/// a.multiply(&stream, &x, &mut y)?;
/// assert_eq!(y.gather(&stream)?.to_vec()?, [1.0, 2.0, 3.0, 0.0]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A rank keeps its rows as two device matrices: the block in its own columns, and the border,
/// which needs ghosts. Making it waits for all ranks.
///
/// A product is queued with no wait. It starts the exchange of a [`Halo`], multiplies by the block
/// while the ghosts travel, and then adds the product of the border. So number the rows to keep the
/// border small.
#[derive(Debug)]
pub struct DistributedMatrix<T: Real> {
    partition: Partition,
    block: DeviceMatrix<T>,
    border: Border<T>,
    halo: Rc<Halo>,
}

/// The entries in other ranks' columns, for the rows that have any.
#[derive(Debug)]
struct Border<T: Real> {
    rows: DeviceBuffer<u32>,
    /// Its columns are the ghosts.
    matrix: DeviceMatrix<T>,
}

#[kernel(instances(T = [f32, f64]))]
fn add_to_rows<T: Real>(t: Thread, rows: &[u32], terms: &[T], y: Cells<T>) {
    if let Some(&row) = rows.get(t.global_index()) {
        y.set(row as usize, y.get(row as usize) + terms[t.global_index()]);
    }
}

impl<T: Real> Border<T> {
    /// From entries with the rank's own row numbers and global columns. It also gives those
    /// columns.
    fn new(stream: &Stream, mut entries: Vec<(usize, usize, T)>) -> Result<(Self, Vec<usize>)> {
        let distinct = |mut numbers: Vec<usize>| {
            numbers.sort_unstable();
            numbers.dedup();
            numbers
        };
        let rows = distinct(entries.iter().map(|entry| entry.0).collect());
        let ghosts = distinct(entries.iter().map(|entry| entry.1).collect());
        for (row, column, _) in &mut entries {
            *row = rows.partition_point(|other| other < row);
            *column = ghosts.partition_point(|other| other < column);
        }
        let matrix =
            CsrMatrix::from_triplets(rows.len(), ghosts.len(), &entries)?.upload(stream)?;
        let rows =
            stream.buffer_from(rows.into_iter().map(|row| row as u32).collect::<Vec<_>>())?;
        Ok((Self { rows, matrix }, ghosts))
    }

    fn add_product<'h>(
        &self,
        queue: &impl Queue<'h>,
        ghosts: &Vector<T>,
        y: &mut Vector<T>,
    ) -> Result<()> {
        let mut terms = Vector::from(queue.scratch(self.rows.len())?);
        self.matrix.multiply(queue, ghosts, &mut terms)?;
        add_to_rows::<T>(queue, terms.len(), &self.rows, &terms, y).map(drop)
    }
}

impl<T: Real> DistributedMatrix<T> {
    /// Builds it from each rank's `(row, column, value)`, counted in the whole matrix. Duplicates
    /// are summed. All ranks make this call, and it waits for them.
    ///
    /// # Errors
    /// On every rank: `InvalidInput` if any has a triplet outside its own rows or outside the
    /// matrix, and `OutOfMemory` if any has no room for its part. See also [the common
    /// errors](crate#errors).
    pub fn from_triplets(
        stream: &Stream,
        partition: &Partition,
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        let owned = partition.owned();
        let split = || {
            let (mut inside, mut outside) = (Vec::new(), Vec::new());
            for (row, column, value) in triplets {
                if !owned.contains(&row) || column >= partition.rows() {
                    return Err(invalid(format!(
                        "a triplet is at ({row}, {column}), but this rank has {partition:?}: \
                         give each to the owner of its row (indices count from 0)"
                    )));
                } else if owned.contains(&column) {
                    inside.push((row - owned.start, column - owned.start, value));
                } else {
                    outside.push((row - owned.start, column, value));
                }
            }
            let block =
                CsrMatrix::from_triplets(owned.len(), owned.len(), &inside)?.upload(stream)?;
            Ok((block, Border::new(stream, outside)?))
        };
        let (block, (border, ghosts)) = partition.communicator().agree(split())?;
        let halo = Halo::new(stream, partition, &ghosts)?.into();
        Ok(Self { partition: partition.clone(), block, border, halo })
    }

    /// How its rows are split, and its columns too.
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// This rank's rows in its own columns, counted from its first row. A preconditioner of it is
    /// one of the whole matrix.
    pub fn local_block(&self) -> &DeviceMatrix<T> {
        &self.block
    }

    /// Queues `y = A x`. All ranks make this call, but each waits only for its neighbours.
    ///
    /// # Errors
    /// `InvalidInput` if `x` or `y` is split in another way than the matrix. The neighbours' `y` is
    /// then poisoned, as it is if `x` is. See also [the common errors](crate#errors).
    pub fn multiply(
        &self,
        stream: &Stream,
        x: &DistributedVector<T>,
        y: &mut DistributedVector<T>,
    ) -> Result<()> {
        let fits = self
            .partition
            .check_same("x", x.partition())
            .and(self.partition.check_same("y", y.partition()));
        let mut buffers = fits.and_then(|()| {
            Ok((
                self.halo.pack(stream, x.local().as_view())?,
                Vector::from(stream.scratch(self.halo.ghosts())?),
            ))
        });
        let views = buffers.as_mut().map(|(packed, ghosts)| (&*packed, ghosts.as_view_mut()));
        self.halo.swap(views.map_err(|it| Error::clone(it)), None)?;
        self.block.multiply(stream, x.local(), y.local_mut())?;
        self.border.add_product(stream, &buffers?.1, y.local_mut())
    }
}

/// The product, for a solve's script.
pub(super) struct Scripted<'a, T: Real> {
    pub matrix: &'a DistributedMatrix<T>,
    pub script: &'a Script,
}

impl<T: Real> LinearOperator<T> for Scripted<'_, T> {
    fn size(&self) -> usize {
        self.matrix.block.rows()
    }

    fn apply(&self, recorder: &Recorder, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        let DistributedMatrix { block, border, halo, .. } = self.matrix;
        let packed = halo.pack(recorder, x.as_view())?;
        let ghosts = Rc::new(RefCell::new(Vector::from(recorder.scratch(halo.ghosts())?)));
        let halo = Rc::clone(halo);
        let target = Rc::clone(&ghosts);
        self.script.call(recorder, move || {
            halo.swap(Ok((&packed, target.borrow_mut().as_view_mut())), None)
        })?;
        block.multiply(recorder, x, y)?;
        self.script.cut(recorder)?;
        border.add_product(recorder, &ghosts.borrow(), y)
    }
}
