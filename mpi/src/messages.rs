//! The communicator's transfers between two ranks.

use std::sync::Arc;

use warplend::prelude::*;
use warplend::{Error, Result, View, ViewMut};

use crate::Communicator;
use crate::communicator::Purpose;
use crate::engine::{Lane, Route};
use crate::parcel::{Parcel, SharedOutcome};
use crate::protocol::{self, Call, Operation, Subject};

fn message<T>(len: usize) -> Call {
    Call::new::<T>(Operation::Message, len, 0)
}

impl Communicator {
    /// Sends what `from` holds after the work queued so far. Later work may overwrite it at once.
    ///
    /// The completion ends only when rank `to` has made its [`receive`](Self::receive). So where
    /// ranks send to each other, make both calls before you wait for either.
    ///
    /// # Errors
    /// `InvalidInput` if there is no rank `to`. The completions of both ranks give `InvalidInput`
    /// if their lengths or element sizes differ, and the error of `from` if that is poisoned. See
    /// also [the common errors](crate#errors).
    pub fn send<T: Pod>(
        &self,
        from: &(impl DeviceSlice<Element = T> + ?Sized),
        to: usize,
    ) -> Result<Completion<'static>> {
        self.check_rank(to)?;
        let from = from.as_view();
        let lane = Lane::To(to, Route::User);
        let mut parcel = Parcel::new(self.device(), None);
        parcel.read(self.stream(Purpose::Downloads(lane)), from);
        let completion = parcel.completion(self.stream(Purpose::Arrivals(lane)));
        self.post(lane, message::<T>(from.len()), parcel).and(completion)
    }

    /// Fills `to` with the next message of rank `from`. Later work on it waits for that, on the
    /// device.
    ///
    /// # Errors
    /// `InvalidInput` if there is no rank `from`. The completion fails as that of
    /// [`send`](Self::send) does, and `to` is then poisoned.
    pub fn receive<T: Pod>(
        &self,
        to: &mut (impl DeviceSliceMut<Element = T> + ?Sized),
        from: usize,
    ) -> Result<Completion<'static>> {
        self.check_rank(from)?;
        let to = to.as_view_mut();
        let lane = Lane::From(from, Route::User);
        let len = to.len();
        let mut parcel = Parcel::new(self.device(), None);
        parcel.write(self.stream(Purpose::Arrivals(lane)), to);
        let completion = parcel.completion(self.stream(Purpose::Arrivals(lane)));
        self.post(lane, message::<T>(len), parcel).and(completion)
    }

    /// Sends each view to its rank, and receives into each of the others, with one completion.
    ///
    /// It is the halo exchange of a structured grid. For scattered elements, there is
    /// [`Halo`](crate::Halo).
    ///
    /// # Errors
    /// `InvalidInput` if one of the ranks does not exist, and then the messages with the others
    /// fail too. The completion gives the first error of any message, as for [`send`](Self::send)
    /// and [`receive`](Self::receive).
    pub fn exchange<'a, T: Pod>(
        &self,
        sends: impl IntoIterator<Item = (usize, View<'a, T>)>,
        receives: impl IntoIterator<Item = (usize, ViewMut<'a, T>)>,
    ) -> Result<Completion<'static>> {
        let sends: Vec<_> = sends.into_iter().collect();
        let receives: Vec<_> = receives.into_iter().collect();
        let lanes = sends.iter().map(|it| Lane::To(it.0, Route::User));
        let lanes = lanes.chain(receives.iter().map(|it| Lane::From(it.0, Route::User))).collect();
        self.with_completion(lanes, |shared| {
            self.swap((Route::User, Subject::USER), sends, receives, Some(shared))
        })
    }

    /// Gives one completion for the parcels that `queue` posts, one on each of `lanes`.
    pub(crate) fn with_completion(
        &self,
        lanes: Vec<Lane>,
        queue: impl FnOnce(&Arc<SharedOutcome>) -> Result<()>,
    ) -> Result<Completion<'static>> {
        let are_known = lanes.iter().try_for_each(|lane| self.check_rank(lane.peer()));
        match are_known.and_then(|()| self.shared_outcome(&lanes)) {
            Ok((shared, completion)) => queue(&shared).map(|()| completion),
            Err(error) => Err(self.refuse(lanes, error)),
        }
    }

    /// After a failure, the remaining messages only tell their ranks of it.
    pub(crate) fn swap<'a, 'b, T: Pod>(
        &self,
        (route, subject): (Route, Subject),
        sends: impl IntoIterator<Item = (usize, View<'a, T>)>,
        receives: impl IntoIterator<Item = (usize, ViewMut<'b, T>)>,
        shared: Option<&Arc<SharedOutcome>>,
    ) -> Result<()> {
        let mut failure = None;
        let mut post = |lane, len, stage: &mut dyn FnMut(&mut Parcel)| {
            let mut parcel = Parcel::new(self.device(), failure.clone());
            stage(&mut parcel);
            failure.clone_from(&parcel.failure);
            shared.into_iter().for_each(|shared| parcel.join(shared));
            self.post(lane, message::<T>(len).about(subject), parcel)
        };
        for (rank, from) in sends {
            let lane = Lane::To(rank, route);
            post(lane, from.len(), &mut |it| it.read(self.stream(Purpose::Downloads(lane)), from))?;
        }
        for (rank, mut to) in receives {
            let lane = Lane::From(rank, route);
            post(lane, to.len(), &mut |it| {
                it.write(self.stream(Purpose::Arrivals(lane)), to.as_view_mut())
            })?;
        }
        failure.map_or(Ok(()), Err)
    }

    /// Tells the ranks that it would have sent to, and received from, why it does not. It gives
    /// `error` back.
    pub(crate) fn refuse(&self, lanes: Vec<Lane>, error: Error) -> Error {
        for lane in lanes.into_iter().filter(|lane| lane.peer() < self.size()) {
            // It fails only if MPI is being finalised, which tells them too.
            let _ =
                self.post(lane, message::<()>(0), Parcel::new(self.device(), Some(error.clone())));
        }
        error
    }

    fn post(&self, lane: Lane, call: Call, mut parcel: Parcel) -> Result<()> {
        let wire = self.link().wire;
        self.link().submit(lane, async move {
            let outcome = match lane {
                Lane::To(..) => protocol::send(wire, lane, call, &parcel).await,
                _ => protocol::receive(wire, lane, call, &mut parcel).await,
            };
            parcel.finish(outcome);
        })
    }
}
