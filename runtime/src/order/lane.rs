//! A stream of the back end. Lanes are reused, and their numbers go on, so a mark never dangles.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::ledger::{Event, Log};
use super::{Mark, Order};
use crate::backend::{RawStream, StreamKind};
use crate::error::Result;
use crate::patience::Patience;
use crate::sync::modelled::Mutex;
use crate::sync::modelled::atomic::{AtomicBool, AtomicU64};

/// A new stream asks so many dropped ones whether their work has ended, however many there are.
const MOST_POLLS: usize = 4;
/// A submit takes microseconds, unless it has to load a kernel.
const SUBMIT_TIME: Duration = Duration::from_micros(200);

/// Its atomics spare a launch and its wait most visits to the ledger, which all threads share.
#[repr(align(128))]
pub struct Lane {
    pub index: usize,
    pub raw: RawStream,
    pub kind: StreamKind,
    /// Held from before work is admitted until it is submitted.
    pub(super) turn: Mutex<Turn>,
    /// The number of the last work that the back end has been given.
    submitted: AtomicU64,
    /// The number of the last retired work. It is a copy, and may lag behind the ledger's.
    retired: AtomicU64,
    /// The number of the work whose claim the ledger does not know of yet, or 0. See `claims.rs`.
    pub(super) fresh_claim: AtomicU64,
    /// False only while the ledger keeps no failure of this lane's work.
    pub(super) may_have_failed: AtomicBool,
    pub(super) host_waits: std::sync::atomic::AtomicU64,
}

#[derive(Default)]
pub struct Turn {
    /// By lane, the number of the last work there that this lane has been made to wait for.
    pub awaited: BTreeMap<usize, u64>,
    /// An event that is reused to wait for the lane's last work. It is not in the lane's log.
    pub own_event: Option<Event>,
}

impl Turn {
    pub fn has_waited_for(&self, mark: Mark) -> bool {
        self.awaited.get(&mark.lane).is_some_and(|&known| known >= mark.number)
    }
}

/// The lanes of one kind that no stream has.
#[derive(Default)]
pub struct FreeLanes {
    idle: Vec<usize>,
    /// These still have unfinished work, which would hold up their next stream.
    draining: VecDeque<usize>,
}

impl Lane {
    #[inline]
    pub(super) fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    #[inline]
    pub(super) fn set_submitted(&self, number: u64) {
        self.submitted.store(number, Release);
    }

    #[inline]
    pub(super) fn set_retired(&self, number: u64) {
        self.retired.store(number, Release);
    }

    /// Clears the fresh claim if it is on this work, and tells whether it was.
    #[inline]
    pub(super) fn take_fresh_claim(&self, number: u64) -> bool {
        self.fresh_claim.compare_exchange(number, 0, Relaxed, Relaxed).is_ok()
    }

    /// The thread that admitted the work waits only for earlier submits, so this ends.
    pub(super) fn wait_until_submitted(&self, number: u64) {
        if self.submitted() < number {
            let patience = Patience::spinning_for(SUBMIT_TIME);
            while self.submitted() < number {
                patience.pause();
            }
        }
    }
}

impl Order {
    #[inline]
    pub(super) fn lane(&self, index: usize) -> &Arc<Lane> {
        &self.lanes[index]
    }

    /// It takes no lock, and may miss what another thread is just retiring.
    #[inline]
    pub fn is_known_retired(&self, mark: Mark) -> bool {
        mark.number <= self.lane(mark.lane).retired.load(Acquire)
    }

    /// A lane with no work. It is to be given back with `free_lane`.
    pub fn take_lane(&self, kind: StreamKind) -> Result<Arc<Lane>> {
        self.check_fault()?;
        match self.reuse_lane(kind) {
            Some(lane) => Ok(lane),
            None => Ok(self.add_lane(self.checked(self.backend.new_stream(kind))?, kind)),
        }
    }

    pub fn add_lane(&self, raw: RawStream, kind: StreamKind) -> Arc<Lane> {
        let mut ledger = self.ledger();
        let lane = Arc::new(Lane {
            index: ledger.logs.len(),
            raw,
            kind,
            turn: Mutex::default(),
            submitted: AtomicU64::new(0),
            retired: AtomicU64::new(0),
            fresh_claim: AtomicU64::new(0),
            may_have_failed: AtomicBool::new(false),
            host_waits: 0.into(),
        });
        self.lanes.push(Arc::clone(&lane));
        ledger.logs.push(Log::new(Arc::clone(&lane)));
        lane
    }

    pub fn free_lane(&self, lane: &Lane) {
        let mut ledger = self.ledger();
        let is_idle = ledger.is_retired(ledger.end_of(lane.index));
        let free = ledger.free_lanes.entry(lane.kind).or_default();
        if is_idle { free.idle.push(lane.index) } else { free.draining.push_back(lane.index) }
    }

    fn reuse_lane(&self, kind: StreamKind) -> Option<Arc<Lane>> {
        let mut ledger = self.ledger();
        let polls = ledger.free_lanes.get(&kind)?.draining.len().min(MOST_POLLS);
        for _ in 0..=polls {
            let free = ledger.free_lanes.get_mut(&kind)?;
            let lane = free.idle.pop().or_else(|| free.draining.pop_front())?;
            let end = ledger.end_of(lane);
            if !ledger.is_retired(end) {
                drop(ledger);
                self.is_done(end);
                ledger = self.ledger();
            }
            if ledger.is_retired(end) {
                ledger.failures.orphan(end);
                return Some(Arc::clone(self.lane(lane)));
            }
            ledger.free_lanes.get_mut(&kind)?.draining.push_back(lane);
        }
        None
    }
}
