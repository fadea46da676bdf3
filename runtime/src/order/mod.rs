//! Ordering: any mix of streams gives the result of running the calls in program order.
//!
//! `README.md`, beside this file, explains the protocol and its words.

mod claims;
mod enqueue;
mod events;
mod failures;
mod lane;
mod ledger;
#[cfg(any(test, feature = "testing"))]
mod planted;
mod retire;
#[cfg(test)]
mod tests;
mod track;
mod uses;
mod wait;
mod watcher;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use crate::backend::{Backend, Holding};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::modelled::{Mutex, MutexGuard, lock};
use crate::trace::Trace;
use ledger::Ledger;
use watcher::Watchers;

pub use crate::trace::Site;
pub use enqueue::Work;
pub use failures::ScopeId;
pub use lane::Lane;
pub use uses::{Access, Touch};
pub use wait::Wait;

/// A piece of work: its lane, and its number there, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub lane: usize,
    pub number: u64,
}

/// A set of marks with at most one for each lane, sorted by lane.
pub type Marks = SmallVec<[Mark; 2]>;

/// Keeps something alive until it is dropped.
pub type KeepAlive = Box<dyn Send>;

/// The order of all work on one device.
pub struct Order {
    backend: Holding,
    ledger: CachePadded<Mutex<Ledger>>,
    /// Each lane has the same index here as its log has in the ledger.
    lanes: boxcar::Vec<Arc<Lane>>,
    fault: OnceLock<Error>,
    watchers: Watchers,
    trace: Option<Trace>,
    stream_waits: CachePadded<AtomicU64>,
}

/// Keeps what is often written out of the cache lines that all threads read.
#[derive(Default)]
#[repr(align(128))]
struct CachePadded<T>(T);

pub struct Counts {
    pub launches: u64,
    pub host_waits: u64,
    pub stream_waits: u64,
}

impl Order {
    pub fn new(backend: Box<dyn Backend>, trace: Option<Trace>) -> Self {
        let (ledger, lanes, fault, watchers, stream_waits) = Default::default();
        Self { backend: Holding::new(backend), ledger, lanes, fault, watchers, trace, stream_waits }
    }

    #[inline]
    pub fn backend(&self) -> &Holding {
        &self.backend
    }

    /// Whoever holds it may neither block, nor call the driver or the user's code.
    #[inline]
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger.0)
    }

    pub fn counts(&self) -> Counts {
        Counts {
            launches: self.ledger().launches,
            host_waits: self.lanes.iter().map(|(_, lane)| lane.host_waits.load(Relaxed)).sum(),
            stream_waits: self.stream_waits.0.load(Relaxed),
        }
    }

    /// Keeps a fault, which may surface in any call, for all later calls.
    #[cold]
    pub fn latch(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Fault {
            return error;
        }
        // A copy, which stays unseen if only a poll has found the fault.
        self.fault.get_or_init(|| error.unseen_copy()).clone()
    }

    /// For a result of the back end that the caller will be given.
    #[inline]
    pub fn checked<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.latch(error).given())
    }

    #[inline]
    pub fn fault(&self) -> Option<&Error> {
        self.fault.get()
    }

    #[inline]
    pub fn check_fault(&self) -> Result<()> {
        self.fault().map_or(Ok(()), |fault| Err(fault.clone().given()))
    }

    /// Waits for the lanes that have work, for a device that is being dropped.
    pub fn drain(&self) -> Result<()> {
        let ledger = self.ledger();
        let busy: Vec<_> = ledger.busy_ends().map(|end| self.lane(end.lane).raw).collect();
        drop(ledger);
        busy.into_iter().try_for_each(|raw| self.backend.wait_for_stream(raw))
    }
}

impl Drop for Order {
    fn drop(&mut self) {
        let has_ended = self.drain().is_ok();
        let ledger = std::mem::take(&mut *self.ledger());
        if !has_ended {
            // After a fault, nothing tells what is still in use.
            return std::mem::forget(ledger);
        }
        let own = self.lanes.iter().filter_map(|(_, lane)| lock(&lane.turn).own_event.take());
        let events = ledger.events().chain(own.map(|event| *event));
        // SAFETY: all work has ended, and nobody else can name the events.
        events.for_each(|event| unsafe { self.backend.destroy_event(event) });
    }
}
