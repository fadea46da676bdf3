//! The communicator's transfers between two ranks.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Error, Result, View, ViewMut};

use crate::Communicator;
use crate::communicator::Purpose;
use crate::engine::Lane;
use crate::parcel::{Joint, Parcel};
use crate::protocol::{self, Call, Operation};

impl Communicator {
    /// Sends what `from` holds after the work queued so far. Later work may overwrite it at once.
    ///
    /// The completion ends only when rank `to` has made its [`receive`](Self::receive). So where ranks
    /// send to each other, make both calls before you wait for either.
    ///
    /// # Errors
    /// The completion fails on both ranks if their lengths differ, or if `from` is poisoned.
    pub fn send<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: usize,
    ) -> Result<Completion<'static>> {
        self.check_rank(to)?;
        let (from, lane) = (from.as_view(), Lane::To(to));
        let mut parcel = Parcel::new(self.device(), None);
        parcel.read(self.stream(Purpose::Downloads(lane)), from);
        let completion = parcel.completion(self.stream(Purpose::Arrivals(lane)));
        self.post::<T>(lane, from.len(), parcel).and(completion)
    }

    /// Fills `to` with the next message of rank `from`. Later work on it waits for that, on the device.
    ///
    /// # Errors
    /// As for [`send`](Self::send). A failure poisons `to`.
    pub fn receive<T: Pod>(
        &self,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
        from: usize,
    ) -> Result<Completion<'static>> {
        self.check_rank(from)?;
        let (to, lane) = (to.as_view_mut(), Lane::From(from));
        let (len, mut parcel) = (to.len(), Parcel::new(self.device(), None));
        parcel.write(self.stream(Purpose::Arrivals(lane)), to);
        let completion = parcel.completion(self.stream(Purpose::Arrivals(lane)));
        self.post::<T>(lane, len, parcel).and(completion)
    }

    /// Sends each view to its rank, and receives into each of the others, with one completion.
    ///
    /// It is the halo exchange of a structured grid. For scattered elements, there is [`Halo`](crate::Halo).
    pub fn exchange<'a, T: Pod>(
        &self,
        sends: impl IntoIterator<Item = (usize, View<'a, T>)>,
        receives: impl IntoIterator<Item = (usize, ViewMut<'a, T>)>,
    ) -> Result<Completion<'static>> {
        let sends: Vec<_> = sends.into_iter().collect();
        let receives: Vec<_> = receives.into_iter().collect();
        let mut ranks = sends.iter().map(|it| it.0).chain(receives.iter().map(|it| it.0));
        ranks.try_for_each(|rank| self.check_rank(rank))?;
        self.with_completion(|joint, failure| self.swap(sends, receives, joint, failure))
    }

    /// Gives one completion for the parcels of `queue`, which is called even if that cannot be made.
    pub(crate) fn with_completion(
        &self,
        queue: impl FnOnce(Option<&Arc<Joint>>, Option<Error>) -> Result<()>,
    ) -> Result<Completion<'static>> {
        match self.stream(Purpose::Exchanges).and_then(|stream| Joint::new(&stream)) {
            Ok((joint, completion)) => queue(Some(&joint), None).map(|()| completion),
            Err(error) => queue(None, Some(error.clone())).and(Err(error)),
        }
    }

    /// After a failure, the remaining messages only tell their ranks of it.
    pub(crate) fn swap<'a, 'b, T: Pod>(
        &self,
        sends: impl IntoIterator<Item = (usize, View<'a, T>)>,
        receives: impl IntoIterator<Item = (usize, ViewMut<'b, T>)>,
        joint: Option<&Arc<Joint>>,
        mut failure: Option<Error>,
    ) -> Result<()> {
        let mut post = |lane, len, stage: &mut dyn FnMut(&mut Parcel)| {
            let mut parcel = Parcel::new(self.device(), failure.clone());
            stage(&mut parcel);
            failure.clone_from(&parcel.failure);
            joint.into_iter().for_each(|joint| parcel.join(joint));
            self.post::<T>(lane, len, parcel)
        };
        for (rank, from) in sends {
            let lane = Lane::To(rank);
            post(lane, from.len(), &mut |it| it.read(self.stream(Purpose::Downloads(lane)), from))?;
        }
        for (rank, mut to) in receives {
            let lane = Lane::From(rank);
            post(lane, to.len(), &mut |it| {
                it.write(self.stream(Purpose::Arrivals(lane)), to.as_view_mut())
            })?;
        }
        failure.map_or(Ok(()), Err)
    }

    /// Tells the ranks that it would have sent to, and received from, why it does not. It gives `error` back.
    pub(crate) fn refuse(
        &self,
        [to, from]: [impl Iterator<Item = usize>; 2],
        error: Error,
    ) -> Result<()> {
        for lane in to.map(Lane::To).chain(from.map(Lane::From)) {
            self.post::<()>(lane, 0, Parcel::new(self.device(), Some(error.clone())))?;
        }
        Err(error)
    }

    fn post<T>(&self, lane: Lane, len: usize, mut parcel: Parcel) -> Result<()> {
        let (wire, call) = (self.link().wire, Call::new::<T>(Operation::Message, len, 0));
        self.link().submit(lane, async move {
            let outcome = match lane {
                Lane::To(rank) => protocol::send(wire, rank, call, &parcel).await,
                Lane::From(rank) => protocol::receive(wire, rank, call, &mut parcel).await,
                _ => unreachable!("a message has a peer"),
            };
            parcel.finish(outcome);
        })
    }
}
