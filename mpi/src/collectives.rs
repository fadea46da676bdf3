//! The communicator's transfers among all ranks.

use warplend::prelude::*;
use warplend::raw::untold_error;
use warplend::{Error, ErrorKind, Result, View, ViewMut};
use warplend_kernels::sparse::team::{Team, Verdict};

use crate::communicator::Purpose;
use crate::engine::{Lane, Receipt};
use crate::parcel::{Outgoing, Parcel};
use crate::protocol::{Call, INLINE_BYTES, Operation, Subject, agree, reduce_inline};
use crate::reduction::ReductionCode;
use crate::wire::Wire;
use crate::{Communicator, Reducible, Reduction};

const DOWNLOADS: Purpose = Purpose::Downloads(Lane::Collectives);
const ARRIVALS: Purpose = Purpose::Arrivals(Lane::Collectives);

/// This rank's data, or why it has none.
async fn own_bytes(outgoing: &Outgoing, failure: Option<Error>) -> Result<&[u8]> {
    failure.map_or(Ok(()), Err)?;
    outgoing.bytes().await
}

async fn reduce(wire: Wire, call: Call, parcel: &mut Parcel) -> Result<()> {
    let failure = parcel.failure.clone();
    let (outgoing, totals) = parcel.sides();
    let own = own_bytes(outgoing, failure).await;
    if totals.len() <= INLINE_BYTES {
        return reduce_inline(wire, call, own, totals).await;
    }
    let own = agree(wire, call, own).await?;
    wire.all_reduce(own, totals, ReductionCode(call.detail).arithmetic()).await;
    Ok(())
}

async fn broadcast(wire: Wire, call: Call, parcel: &mut Parcel) -> Result<()> {
    let root = call.detail as usize;
    let failure = parcel.failure.clone();
    let (outgoing, room) = parcel.sides();
    let own = agree(wire, call, own_bytes(outgoing, failure).await).await?;
    // MPI takes the root's data as writable too.
    let mut own = own.to_vec();
    wire.broadcast(if wire.rank == root { &mut own } else { room }, root).await;
    Ok(())
}

/// Each rank's number, on every rank.
pub(crate) async fn gather_numbers(wire: Wire, own: usize) -> Vec<usize> {
    let mut all = vec![0; wire.size];
    let lengths = vec![size_of::<usize>(); wire.size];
    wire.all_gather(bytemuck::bytes_of(&own), bytemuck::cast_slice_mut(&mut all), &lengths).await;
    all
}

async fn gather(wire: Wire, call: Call, parcel: &mut Parcel) -> Result<()> {
    let failure = parcel.failure.clone();
    let (outgoing, all) = parcel.sides();
    let own = agree(wire, call, own_bytes(outgoing, failure).await).await?;
    let lengths = gather_numbers(wire, own.len()).await;
    let [given, room] =
        [lengths.iter().sum(), all.len()].map(|bytes: usize| bytes as u64 / call.element_bytes);
    if given != room {
        let message = format!(
            "the ranks give `all_gather` {given} elements together, but its output has {room}: \
             the two must be equal"
        );
        return Err(untold_error(ErrorKind::InvalidInput, message));
    }
    wire.all_gather(own, all, &lengths).await;
    Ok(())
}

impl Communicator {
    /// Replaces each element with its reduction over all ranks, which all make this call.
    ///
    /// # Errors
    /// The completion gives `InvalidInput` on every rank if the ranks differ in length, element
    /// type or reduction. It also fails if any rank's values are poisoned. Either poisons the
    /// values of all. See also [the common errors](crate#errors).
    pub fn all_reduce<T: Reducible>(
        &self,
        values: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
        reduction: Reduction,
    ) -> Result<Completion<'static>> {
        let (call, parcel) = self.stage_reduction(None, values.as_view_mut(), reduction);
        self.post_collective(call, parcel)
    }

    fn post_collective(&self, call: Call, mut parcel: Parcel) -> Result<Completion<'static>> {
        let wire = self.link().wire;
        let completion = parcel.completion(self.stream(ARRIVALS));
        let task = async move {
            let outcome = if call.is(Operation::AllReduce) {
                reduce(wire, call, &mut parcel).await
            } else if call.is(Operation::Broadcast) {
                broadcast(wire, call, &mut parcel).await
            } else {
                gather(wire, call, &mut parcel).await
            };
            parcel.finish(outcome);
        };
        self.link().submit(Lane::Collectives, task).and(completion)
    }

    fn stage_reduction<T: Reducible>(
        &self,
        failure: Option<Error>,
        values: ViewMut<'_, T>,
        reduction: Reduction,
    ) -> (Call, Parcel) {
        let call = Call::new::<T>(
            Operation::AllReduce,
            values.len(),
            ReductionCode::new::<T>(reduction).0,
        );
        let mut parcel = Parcel::new(self.device(), failure);
        parcel.read(self.stream(DOWNLOADS), values.as_view());
        parcel.write(self.stream(ARRIVALS), values);
        (call, parcel)
    }

    /// Gives every rank the `values` of rank `root`. All ranks make this call.
    ///
    /// # Errors
    /// `InvalidInput` if there is no rank `root`. The completion gives `InvalidInput` on every rank
    /// if the ranks differ in root, length or element size. It also fails if the root's values are
    /// poisoned. See also [the common errors](crate#errors).
    pub fn broadcast<T: Pod>(
        &self,
        values: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
        root: usize,
    ) -> Result<Completion<'static>> {
        let values = values.as_view_mut();
        let call = Call::new::<T>(Operation::Broadcast, values.len(), root as u64);
        let mut parcel = Parcel::new(self.device(), self.check_rank(root).err());
        if self.rank() == root {
            parcel.read(self.stream(DOWNLOADS), values.as_view());
        } else {
            parcel.write(self.stream(ARRIVALS), values);
        }
        self.post_collective(call, parcel)
    }

    /// Fills `all` with every rank's `own`, in the order of the ranks. Their lengths may differ,
    /// and add up to that of `all`. All ranks make this call.
    ///
    /// # Errors
    /// The completion gives `InvalidInput` on every rank unless the lengths of `own` add up to that
    /// of each rank's `all`. It also fails if any rank's `own` is poisoned. See also [the common
    /// errors](crate#errors).
    pub fn all_gather<T: Pod>(
        &self,
        own: &(impl DeviceSlice<Element = T> + ?Sized),
        all: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
    ) -> Result<Completion<'static>> {
        self.post_gather(Subject::USER, Ok((own.as_view(), all.as_view_mut())))
    }

    /// If `views` is an error, it still joins the collective, to tell the other ranks.
    pub(crate) fn post_gather<T: Pod>(
        &self,
        subject: Subject,
        views: Result<(View<'_, T>, ViewMut<'_, T>)>,
    ) -> Result<Completion<'static>> {
        let len = views.as_ref().map_or(0, |(_, all)| all.len());
        let call = Call::new::<T>(Operation::AllGather, len, 0).about(subject);
        let mut parcel = Parcel::new(self.device(), views.as_ref().err().cloned());
        if let Ok((own, all)) = views {
            parcel.read(self.stream(DOWNLOADS), own);
            parcel.write(self.stream(ARRIVALS), all);
        }
        self.post_collective(call, parcel)
    }
}

/// The ranks of a solve, and the subject that marks its solver's sums.
pub(crate) struct Ranks<'a>(pub &'a Communicator, pub Subject);

impl Team for Ranks<'_> {
    fn sum(&self, values: ViewMut<'_, f64>, failure: Option<Error>) -> Verdict {
        let (call, mut parcel) = self.0.stage_reduction(failure, values, Reduction::Sum);
        let call = call.about(self.1);
        let wire = self.0.link().wire;
        let (sender, receipt) = Receipt::new();
        // If the engine refuses the task, the receipt says so.
        let _ = self.0.link().submit(Lane::Collectives, async move {
            let outcome = reduce(wire, call, &mut parcel).await;
            let first =
                outcome.clone().map(|()| bytemuck::pod_read_unaligned(&parcel.sides().1[..8]));
            parcel.finish(outcome);
            _ = sender.send(first);
        });
        Box::new(|| receipt.wait())
    }
}
