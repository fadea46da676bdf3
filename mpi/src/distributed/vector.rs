//! A vector that is split among the ranks.

use warplend::prelude::*;
use warplend::{Error, Result};
use warplend_kernels::{Real, Vector};

use super::{Halo, Partition};
use crate::invalid;
use crate::protocol::Subject;

/// A vector of which each rank has its own rows, and maybe ghosts of other rows.
///
/// It is what a [`DistributedMatrix`](crate::DistributedMatrix) multiplies, and what a
/// [`DistributedSolver`](crate::DistributedSolver) solves for. Updates need no other rank, so they
/// are those of its [`local`](Self::local_mut) part. All ranks make the calls that reduce it, and
/// get the same result.
///
/// # Examples
/// ```no_run
/// # use warplend::prelude::*;
/// # use warplend_mpi::mpi::{self, Threading};
/// # use warplend_mpi::Communicator;
/// use warplend_mpi::{DistributedVector, Partition};
///
/// # let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
/// # let ranks = Communicator::new(&universe.world())?;
/// # let stream = ranks.device().stream()?;
/// let rows = Partition::even(&ranks, 100)?;
/// let mut x = DistributedVector::from_fn(&stream, &rows, |row| row as f64)?;
/// x.local_mut().scale(&stream, 2.0)?;
/// assert_eq!(x.sum(&stream)?.get()?, 9900.0);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// A rank keeps only its own rows and its ghosts. A reduction takes one launch, an all-gather of a
/// number from each rank, and a second launch. It is queued, and the host waits only when it reads
/// the result. Of its functions, only [`with_ghosts`](Self::with_ghosts) waits for the other ranks.
#[derive(Debug)]
pub struct DistributedVector<T: Real> {
    partition: Partition,
    local: Vector<T>,
    halo: Option<Halo>,
    ghosts: DeviceBuffer<T>,
}

impl<T: Real> DistributedVector<T> {
    /// A vector of zeros.
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for this rank's rows. The other ranks are not told,
    /// unless you pass the result through [`agree`](crate::Communicator::agree).
    pub fn zeros(stream: &Stream, partition: &Partition) -> Result<Self> {
        Self::from_local(stream, partition, Vector::zeros(stream, partition.owned().len())?)
    }

    /// The vector whose element in each row is `element(row)`. A rank asks only for its own.
    ///
    /// # Errors
    /// `OutOfMemory` if the device has no room for this rank's rows. The other ranks are not told,
    /// unless you pass the result through [`agree`](crate::Communicator::agree).
    pub fn from_fn(
        stream: &Stream,
        partition: &Partition,
        element: impl FnMut(usize) -> T,
    ) -> Result<Self> {
        let own: Vec<_> = partition.owned().map(element).collect();
        Self::from_local(stream, partition, Vector::from_slice(stream, &own)?)
    }

    /// The vector whose rows on this rank are `local`.
    ///
    /// # Errors
    /// `InvalidInput` unless `local` has an element for each of this rank's rows. The other ranks
    /// are not told, unless you pass the result through [`agree`](crate::Communicator::agree).
    pub fn from_local(stream: &Stream, partition: &Partition, local: Vector<T>) -> Result<Self> {
        partition.check_owned("the local vector", local.len())?;
        Ok(Self { partition: partition.clone(), local, halo: None, ghosts: stream.zeros(0)? })
    }

    /// Adds ghosts of these rows, as for [`Halo::new`]. They are zero until they are updated.
    ///
    /// # Errors
    /// Those of [`Halo::new`], and `OutOfMemory` on every rank if any has no room for its ghosts.
    pub fn with_ghosts(self, stream: &Stream, rows: &[usize]) -> Result<Self> {
        let halo = Some(Halo::new(stream, &self.partition, rows)?);
        let ghosts = self.partition.communicator().agree(stream.zeros(rows.len()))?;
        Ok(Self { halo, ghosts, ..self })
    }

    /// How it is split.
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// This rank's rows.
    pub fn local(&self) -> &Vector<T> {
        &self.local
    }

    /// This rank's rows, to write.
    pub fn local_mut(&mut self) -> &mut Vector<T> {
        &mut self.local
    }

    /// The ghosts, as of their last update.
    pub fn ghosts(&self) -> &DeviceBuffer<T> {
        &self.ghosts
    }

    /// Queues an update of the ghosts from their owners. All ranks make this call.
    ///
    /// # Errors
    /// `InvalidInput` if the vector was not made [`with_ghosts`](Self::with_ghosts). See also [the
    /// common errors](crate#errors).
    pub fn update_ghosts(&mut self, stream: &Stream) -> Result<Completion<'static>> {
        let halo = self
            .halo
            .as_ref()
            .ok_or_else(|| invalid("the vector has no ghosts: make it `with_ghosts`"))?;
        halo.exchange(stream, &self.local, &mut self.ghosts)
    }

    /// The dot product.
    ///
    /// # Errors
    /// `InvalidInput` if `other` is split in another way. The other ranks' results are then
    /// poisoned. See also [the common errors](crate#errors).
    pub fn dot(&self, stream: &Stream, other: &Self) -> Result<DeviceScalar<T>> {
        let same = self.partition.check_same("the other vector", &other.partition);
        self.combine(
            stream,
            Subject::DOT,
            same.and_then(|()| self.local.dot(stream, &other.local)),
            Vector::sum,
        )
    }

    /// The sum of the elements.
    ///
    /// # Errors
    /// Only [the common errors](crate#errors).
    pub fn sum(&self, stream: &Stream) -> Result<DeviceScalar<T>> {
        self.combine(stream, Subject::SUM, self.local.sum(stream), Vector::sum)
    }

    /// The Euclidean length. It overflows or underflows only if the result itself does.
    ///
    /// # Errors
    /// Only [the common errors](crate#errors).
    pub fn norm2(&self, stream: &Stream) -> Result<DeviceScalar<T>> {
        self.combine(stream, Subject::NORM2, self.local.norm2(stream), Vector::norm2)
    }

    /// The largest absolute value: NaN if any element is.
    ///
    /// # Errors
    /// Only [the common errors](crate#errors).
    pub fn norm_max(&self, stream: &Stream) -> Result<DeviceScalar<T>> {
        self.combine(stream, Subject::NORM_MAX, self.local.norm_max(stream), Vector::norm_max)
    }

    /// A copy of all its rows, on every rank.
    ///
    /// # Errors
    /// `OutOfMemory` if this rank has no room for the whole vector. The other ranks' copies are
    /// then poisoned. See also [the common errors](crate#errors).
    pub fn gather(&self, stream: &Stream) -> Result<Vector<T>> {
        self.collect(stream, Subject::GATHER, Ok(self.local.as_view()), self.partition.rows())
    }

    /// Reducing the ranks' results on each device, in their order, gives the same bits on every
    /// run.
    fn combine(
        &self,
        stream: &Stream,
        subject: Subject,
        own: Result<DeviceScalar<T>>,
        reduce: impl FnOnce(&Vector<T>, &Stream) -> Result<DeviceScalar<T>>,
    ) -> Result<DeviceScalar<T>> {
        let own = own.as_ref().map(DeviceSlice::as_view).map_err(Error::clone);
        reduce(&self.collect(stream, subject, own, self.partition.communicator().size())?, stream)
    }

    fn collect(
        &self,
        stream: &Stream,
        subject: Subject,
        own: Result<warplend::View<'_, T>>,
        len: usize,
    ) -> Result<Vector<T>> {
        let mut all = stream.scratch(len);
        let views =
            own.and_then(|own| Ok((own, all.as_mut().map_err(|it| it.clone())?.as_view_mut())));
        self.partition.communicator().post_gather(subject, views)?;
        all.map(Vector::from)
    }
}
