//! What a scope has been lent, and the work that uses it.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use super::Channel;
use crate::error::{Body, Error, Result};
use crate::order::{ScopeId, Site, Wait};
use crate::sync::modelled::{Mutex, RwLock, lock};

/// Results that are still to be put into borrowed memory.
pub trait Due: Send + Sync {
    fn is_made(&self) -> bool;

    /// Waits for all the work, and gives its first failure.
    ///
    /// # Safety
    /// The host memory is still borrowed, and nothing else uses it.
    unsafe fn make(&self, site: Site) -> Result<()>;
}

/// The work of a scope. Once it is dropped, however that comes about, nothing touches what was lent.
#[derive(Default)]
pub struct Loans {
    pub body: Body,
    channels: Mutex<Vec<(Channel, ScopeId)>>,
    /// The index in `channels` of each pair of a device and a lane.
    indices: Mutex<BTreeMap<(usize, usize), usize>>,
    deliveries: Mutex<Vec<Arc<dyn Due>>>,
    /// Background copies hold this for reading, and do nothing once it is true.
    pub is_over: Arc<RwLock<bool>>,
}

impl Loans {
    /// A handle of the channel's lane whose work belongs to this scope.
    pub fn adopt(&self, channel: &Channel) -> Channel {
        let mut channels = lock(&self.channels);
        let key = (Arc::as_ptr(channel.order()).addr(), channel.lane());
        let index = *lock(&self.indices).entry(key).or_insert_with(|| {
            let id = channel.order().ledger().failures.open_scope(self.body.clone());
            channels.push((channel.for_scope(id, self.body.clone()), id));
            channels.len() - 1
        });
        channels[index].0.clone()
    }

    pub fn add(&self, delivery: Arc<dyn Due>) {
        let mut deliveries = lock(&self.deliveries);
        if deliveries.len() == deliveries.capacity() {
            // Asking one that still has a completion could block, while another thread makes it.
            deliveries.retain(|it| Arc::strong_count(it) > 1 || !it.is_made());
            // As many again are added before the next sweep.
            let kept = deliveries.len();
            deliveries.reserve(kept);
        }
        deliveries.push(delivery);
    }

    /// Whether settling would find all work on the device done.
    pub fn is_done(&self) -> bool {
        lock(&self.channels).iter().all(|(channel, _)| channel.order().is_done(channel.last()))
    }

    /// Waits for all the work, and gives the first failure of a download or of a wait. It runs none
    /// of the user's code.
    ///
    /// # Safety
    /// What was lent is still borrowed.
    pub unsafe fn wait(&self, site: Site) -> Option<Error> {
        let mut failure = None;
        // A caller who has waited for one knows how it went.
        for delivery in lock(&self.deliveries).iter().filter(|delivery| !delivery.is_made()) {
            // SAFETY: the caller promises the memory.
            failure = failure.or(unsafe { delivery.make(site) }.err());
        }
        let ends: Vec<_> =
            lock(&self.channels).iter().map(|(it, _)| (it.clone(), it.last())).collect();
        for (channel, end) in ends {
            failure = failure.or(channel.order().wait_at(end, Wait::Scope, site).err());
        }
        self.end_loans();
        failure
    }

    /// Waits for all the work. It gives the error of `body`, or else the first of the work.
    ///
    /// # Safety
    /// What was lent is still borrowed.
    pub unsafe fn settle<R>(&self, body: Result<R>, site: Site) -> Result<R> {
        // SAFETY: the caller promises it.
        let failure = unsafe { self.wait(site) };
        // Only the error that is returned counts as seen. Others stay for later waits.
        let value = body?;
        let channels = lock(&self.channels);
        let own =
            |(channel, id): &(Channel, ScopeId)| channel.order().ledger().failures.unhandled(*id);
        let unowned = |(channel, _): &(Channel, ScopeId)| {
            let end = channel.last();
            channel.order().ledger().failures.report_unowned(end)
        };
        failure
            .or_else(|| channels.iter().find_map(own))
            .or_else(|| channels.iter().find_map(unowned))
            .map_or(Ok(value), |error| Err(error.given()))
    }

    /// Leaves the failures that `settle` did not give to their devices, and not to their streams.
    pub fn orphan_failures(&self) {
        // Their claims would keep failures on the streams.
        lock(&self.deliveries).clear();
        for (channel, id) in lock(&self.channels).iter() {
            channel.order().ledger().failures.orphan_scope(*id);
        }
    }

    /// Waits for the background copies that are running, and disarms the rest.
    fn end_loans(&self) {
        *self.is_over.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

impl Drop for Loans {
    fn drop(&mut self) {
        self.end_loans();
        for (channel, id) in lock(&self.channels).iter() {
            channel.order().ledger().failures.close_scope(*id);
        }
    }
}
