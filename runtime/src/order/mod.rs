//! Ordering: any mix of streams gives the result of running the calls in program order.
//!
//! One lock guards all of a device's bookkeeping, so waiting, queueing and recording are one step.
//! Each stream has a lane, which numbers its work and logs what is in flight. Each allocation has a
//! track, which remembers the unfinished uses of its bytes. New work waits for the uses on other
//! lanes that it conflicts with. When finished work is retired from the logs, its failure poisons
//! its outputs, and goes to [`Failures`].

mod failures;
mod lane;
#[cfg(any(test, feature = "testing"))]
mod planted;
mod retire;
mod track;
mod wait;
mod watcher;

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{Address, Backend, Operation, RawEvent, Refusal, Ticket};
use crate::memory::pool::Pool;
use crate::sync::modelled::MutexGuard;
use crate::trace::{Span, Trace};
use crate::{Error, ErrorKind, Result, Stats};
use lane::{Audience, Entry, Outcome};
use track::Use;

pub use failures::{Failures, ScopeId};
pub use lane::{Lane, LaneKind};
pub use track::{Access, Touch, Tracks, Uses};
pub use wait::Wait;

/// Every this many pieces of work, a lane learns how far the device has got.
const CHECKPOINT: u64 = 1024;

/// A piece of work: its lane, and its number there, from 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub lane: usize,
    pub number: u64,
}

/// Keeps something alive until it is dropped.
pub type KeepAlive = Box<dyn Send>;

#[derive(Default)]
pub struct State {
    pub lanes: Vec<Lane>,
    pub tracks: Tracks,
    /// By `Space`.
    pub pools: [Pool; 2],
    pub stats: Stats,
    pub fault: Option<Error>,
    pub failures: Failures,
    pub trace: Option<Trace>,
    pub spare_events: VecDeque<Arc<RawEvent>>,
    /// What keeps other libraries' streams alive.
    pub foreign_streams: Vec<KeepAlive>,
    watches: Vec<(Mark, watcher::Callback)>,
    is_watching: bool,
    #[cfg(any(test, feature = "testing"))]
    pub planted: planted::Planted,
}

/// The locked state of a device.
pub struct Locked<'a> {
    state: MutexGuard<'a, State>,
    pub backend: &'a dyn Backend,
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

/// What to queue.
pub struct Work<'a> {
    /// Without one, the work only waits.
    pub operation: Option<Operation<'a>>,
    pub touches: &'a [Touch],
    pub after: Option<Mark>,
    pub token: Option<Address>,
    /// A wait for it must not also wait for what is queued later.
    pub is_precise: bool,
    pub name: &'static str,
    /// The scope that owns its failure.
    pub scope: Option<ScopeId>,
}

impl<'a> Work<'a> {
    #[inline]
    pub fn new(name: &'static str, operation: Option<Operation<'a>>, touches: &'a [Touch]) -> Self {
        Self { operation, touches, after: None, token: None, is_precise: false, name, scope: None }
    }

    pub fn precise(self) -> Self {
        Self { is_precise: true, ..self }
    }
}

impl<'a> Locked<'a> {
    #[inline]
    pub fn new(state: MutexGuard<'a, State>, backend: &'a dyn Backend) -> Self {
        Self { state, backend }
    }

    /// Latches a fault, which may surface in any call.
    #[cold]
    fn latch(&mut self, error: Error) -> Error {
        if error.kind() != ErrorKind::Fault {
            return error;
        }
        // A copy, which stays unseen if only a poll has found the fault.
        self.fault.get_or_insert_with(|| error.unseen_copy()).clone()
    }

    /// For a result of the back end that the caller will be given.
    #[inline]
    pub fn checked<T>(&mut self, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.latch(error).given())
    }

    #[inline]
    pub fn check_fault(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), |fault| Err(fault.given()))
    }

    #[inline]
    pub fn is_retired(&self, mark: Mark) -> bool {
        mark.number <= self.lanes[mark.lane].retired
    }

    /// The latest unfinished work on each lane that these touches conflict with.
    #[inline]
    pub fn conflicts(
        &self,
        touches: &[Touch],
        is_kept: impl Fn(&Use, &Touch) -> bool,
    ) -> SmallVec<[Mark; 4]> {
        let mut marks = SmallVec::<[Mark; 4]>::new();
        for touch in touches {
            for earlier in self.tracks.uses(touch.track).iter().filter(|it| {
                it.conflicts_with(touch) && !self.is_retired(it.mark) && is_kept(it, touch)
            }) {
                match marks.iter_mut().find(|mark| mark.lane == earlier.mark.lane) {
                    Some(mark) => mark.number = mark.number.max(earlier.mark.number),
                    None => marks.push(earlier.mark),
                }
            }
        }
        marks
    }

    /// Queues work after all that it conflicts with.
    ///
    /// Work that `is_claimed` must be given a claim. Other work is a part of something else, which
    /// learns of a failure from the poison.
    ///
    /// # Safety
    /// The touches cover the tracked memory that the operation uses, and all else that it names
    /// stays valid until it has ended. After an error, that is when the lane's work has ended.
    #[inline]
    pub unsafe fn enqueue(
        &mut self,
        lane: usize,
        mut work: Work<'_>,
        is_claimed: bool,
    ) -> Result<Mark> {
        self.check_fault()?;
        let audience = if is_claimed { Audience::Claim } else { Audience::Nobody };
        // SAFETY: the caller promises it.
        let queued = unsafe { self.try_enqueue(lane, &mut work, audience) };
        self.checked(queued)
    }

    /// # Safety
    /// As for `enqueue`.
    #[inline]
    unsafe fn try_enqueue(
        &mut self,
        lane: usize,
        work: &mut Work<'_>,
        audience: Audience,
    ) -> Result<Mark> {
        let last = self.end_of(lane);
        if last.number % CHECKPOINT == CHECKPOINT - 1 {
            self.event_after(last)?;
            self.poll_events(lane)?;
        } else if self.lanes[lane].owes_event && !self.is_retired(last) {
            self.event_after(last)?;
        }
        let state = &**self;
        if work.after.is_some()
            || work
                .touches
                .iter()
                .any(|touch| state.tracks.uses(touch.track).iter().any(|it| it.mark.lane != lane))
        {
            self.order_across_lanes(lane, work)?;
        }
        let (backend, state) = (self.backend, &mut **self);
        let raw = state.lanes[lane].raw;
        let mut submit = || match work.operation.take() {
            #[cfg(any(test, feature = "testing"))]
            Some(operation) if std::mem::take(&mut state.planted.fails_halfway) => {
                // SAFETY: as below.
                unsafe { planted::submit_half(backend, raw, operation, work.token) }
            }
            // SAFETY: the waits above keep other work off the memory, and the caller promises the rest.
            Some(operation) => unsafe { backend.submit(raw, operation, work.token) },
            None => Ok(None),
        };
        let (submitted, span) = match &mut state.trace {
            None => (submit(), None),
            Some(trace) => {
                let (submitted, span) = trace.timed(backend, raw, work.name, submit)?;
                (submitted, Some(span))
            }
        };
        match submitted {
            Ok(ticket) => Ok(self.log(lane, work, Outcome::Queued, ticket, audience, span)),
            Err(refusal) => Err(self.log_refused(lane, work, refusal, span)),
        }
    }

    #[inline(always)]
    fn log(
        &mut self,
        lane: usize,
        work: &Work<'_>,
        outcome: Outcome,
        ticket: Option<Ticket>,
        audience: Audience,
        span: Option<Box<Span>>,
    ) -> Mark {
        let state = &mut **self;
        let mark = Mark { lane, number: state.lanes[lane].last + 1 };
        for touch in work.touches {
            state.tracks.note(touch, mark, &state.lanes);
        }
        let own = &mut state.lanes[lane];
        let touches = SmallVec::from_slice(work.touches);
        let waits = std::mem::take(&mut own.waits);
        own.log.push_back(Entry {
            outcome,
            ticket,
            touches,
            waits,
            span,
            audience,
            scope: work.scope,
        });
        own.last = mark.number;
        own.owes_event = work.is_precise;
        mark
    }

    /// A submit can take several calls of the driver, and those before the failure still run. So
    /// refused work is ordered like any other.
    #[cold]
    fn log_refused(
        &mut self,
        lane: usize,
        work: &Work<'_>,
        Refusal { error, has_written, ticket }: Refusal,
        span: Option<Box<Span>>,
    ) -> Error {
        let outcome = if has_written { Outcome::Failed(error.clone()) } else { Outcome::Skipped };
        self.log(lane, work, outcome, ticket, Audience::Nobody, span);
        error
    }

    #[inline(never)]
    fn order_across_lanes(&mut self, lane: usize, work: &Work<'_>) -> Result<()> {
        let is_kept = |earlier: &Use, touch: &Touch| !self.omits(earlier.wait_before(touch));
        let earlier = self.conflicts(work.touches, is_kept).into_iter().chain(work.after);
        earlier.filter(|mark| mark.lane != lane).try_for_each(|mark| self.order_after(lane, mark))
    }

    fn order_after(&mut self, lane: usize, mark: Mark) -> Result<()> {
        if self.is_retired(mark)
            || self.lanes[lane]
                .has_waited_for
                .get(mark.lane)
                .is_some_and(|&number| number >= mark.number)
        {
            return Ok(());
        }
        let (number, event) = self.event_after(mark)?;
        self.backend.order_after(self.lanes[lane].raw, *event)?;
        self.stats.stream_waits += 1;
        let own = &mut self.lanes[lane];
        own.has_waited_for.resize(own.has_waited_for.len().max(mark.lane + 1), 0);
        own.has_waited_for[mark.lane] = number;
        own.waits.push(Mark { number, ..mark });
        Ok(())
    }

    /// The first event that follows `mark`, which is recorded now if there is none, and the last
    /// work that it follows.
    #[inline(never)]
    fn event_after(&mut self, mark: Mark) -> Result<(u64, Arc<RawEvent>)> {
        let lane = &self.lanes[mark.lane];
        if let Some(known) =
            lane.events.get(lane.events.partition_point(|&(number, _)| number < mark.number))
        {
            return Ok(known.clone());
        }
        // A thread may still be waiting for an event that has been retired.
        let spare = self.spare_events.pop_front_if(|event| Arc::strong_count(event) == 1);
        let event = spare.map_or_else(|| self.backend.new_event(false).map(Arc::new), Ok)?;
        self.backend.record(*event, self.lanes[mark.lane].raw)?;
        let lane = &mut self.lanes[mark.lane];
        lane.events.push_back((lane.last, Arc::clone(&event)));
        Ok((lane.last, event))
    }

    /// Queues a wait for nothing but `after`, so that there is a mark to wait for.
    pub fn enqueue_marker(&mut self, lane: usize, after: Option<Mark>) -> Result<Mark> {
        // SAFETY: there is no operation.
        unsafe {
            self.enqueue(lane, Work { after, ..Work::new("wait", None, &[]).precise() }, false)
        }
    }
}

/// Where the host blocks, for the timeline.
pub type Site = &'static Location<'static>;
