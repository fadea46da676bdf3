//! The device's side of one call: its data on the way out and in, and its outcome.
//!
//! This is the only place that knows that MPI sees pinned memory. For CUDA-aware MPI or NCCL,
//! `outgoing` and `incoming` would give the device's own memory instead, and the protocol would
//! stay as it is.

use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use warplend::prelude::*;
use warplend::raw::{Promise, Snapshot};
use warplend::{Error, Result, View, ViewMut};

use crate::engine::{lock, until};

/// One call's staged data, and the promise that the device waits for.
pub struct Parcel {
    /// Why this rank cannot take part. The other ranks are told all the same.
    pub failure: Option<Error>,
    pub outgoing: Outgoing,
    promise: Promise,
    shared: Option<Arc<SharedOutcome>>,
}

/// A snapshot of what is sent, if this rank sends anything.
pub struct Outgoing(Option<Snapshot>);

impl Outgoing {
    /// The data, once the work that writes it has ended, or else that work's error.
    pub async fn bytes(&self) -> Result<&[u8]> {
        let Some(snapshot) = &self.0 else { return Ok(&[]) };
        until(|| snapshot.is_done()).await;
        snapshot.bytes()
    }
}

impl Parcel {
    pub fn new(device: &Device, failure: Option<Error>) -> Self {
        Self { failure, outgoing: Outgoing(None), promise: Promise::new(device), shared: None }
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) {
        if self.failure.is_none() {
            self.failure = step(self).err();
        }
    }

    /// Queues the download of what is sent.
    pub fn read<T: Pod>(&mut self, stream: Result<Stream>, from: View<'_, T>) {
        self.attempt(|it| {
            Snapshot::take(&stream?, from.cast()?).map(|data| it.outgoing.0 = Some(data))
        });
    }

    /// Queues the upload of what will be received.
    pub fn write<T: Pod>(&mut self, stream: Result<Stream>, to: ViewMut<'_, T>) {
        self.attempt(|it| it.promise.upload(&stream?, to.cast()?));
    }

    /// The guard for the caller, or the reason why this rank cannot take part.
    pub fn completion(&mut self, stream: Result<Stream>) -> Result<Completion<'static>> {
        let completion =
            self.failure.clone().map_or_else(|| self.promise.completion(&stream?), Err);
        completion.inspect_err(|error| self.failure = Some(error.clone()))
    }

    pub fn join(&mut self, shared: &Arc<SharedOutcome>) {
        self.shared = Some(Arc::clone(shared));
    }

    /// What is sent, and the room for what is received.
    pub fn sides(&mut self) -> (&Outgoing, &mut [u8]) {
        (&self.outgoing, self.promise.bytes())
    }

    pub fn finish(self, outcome: Result<()>) {
        if let (Some(shared), Err(error)) = (&self.shared, &outcome) {
            lock(&shared.failure).get_or_insert_with(|| error.clone());
        }
        self.promise.keep(outcome);
    }
}

/// One outcome for several parcels. It is given when the last of them has finished.
pub struct SharedOutcome {
    promise: Option<Promise>,
    failure: Mutex<Option<Error>>,
}

impl SharedOutcome {
    pub fn new(stream: &Stream) -> Result<(Arc<Self>, Completion<'static>)> {
        let promise = Promise::new(stream.device());
        let completion = promise.completion(stream)?;
        Ok((Arc::new(Self { promise: Some(promise), failure: Mutex::default() }), completion))
    }
}

impl Drop for SharedOutcome {
    fn drop(&mut self) {
        if let Some(promise) = self.promise.take() {
            promise.keep(lock(&self.failure).take().map_or(Ok(()), Err));
        }
    }
}
