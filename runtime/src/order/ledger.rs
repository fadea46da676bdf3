//! All that is known of a device's work. It is plain bookkeeping, and never calls the driver.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::failures::Failures;
use super::lane::{FreeLanes, Lane};
use super::track::Tracks;
use super::{KeepAlive, Mark, Marks, ScopeId, Touch, Wait};
use crate::backend::{RawEvent, StreamKind, Ticket};
use crate::error::Error;
use crate::trace::Span;

/// It is shared, since a thread may still be polling an event after its work has been retired.
pub type Event = Arc<RawEvent>;

#[derive(Default)]
pub struct Ledger {
    /// The log of each lane, by the lane's index.
    pub(super) logs: Vec<Log>,
    pub(super) free_lanes: BTreeMap<StreamKind, FreeLanes>,
    pub tracks: Tracks,
    pub failures: Failures,
    pub(super) launches: u64,
    pub(super) spare_events: VecDeque<Event>,
    pub(super) spare_tickets: Vec<SpareTicket>,
    /// The spans of retired work, which are still to be drawn on the timeline.
    pub(super) spans: Vec<Span>,
    /// What keeps other libraries' streams alive.
    pub foreign_streams: Vec<KeepAlive>,
    #[cfg(any(test, feature = "testing"))]
    pub planted: super::planted::Planted,
}

pub struct SpareTicket {
    pub ticket: Ticket,
    /// Its last work failed, so the back end must reset it before the next.
    pub is_spoiled: bool,
}

/// The unretired work of one lane. It is aligned so that threads on different lanes share no cache
/// line.
#[repr(align(64))]
pub struct Log {
    pub lane: Arc<Lane>,
    /// The number of the last work admitted, and of the last retired.
    pub last: u64,
    pub retired: u64,
    pub entries: VecDeque<Entry>,
    /// The touches of all the entries, in the entries' order.
    pub touches: VecDeque<Touch>,
    /// How many places the entries take in the driver's queue.
    pub places: u32,
    /// The entries since the last checkpoint, each counted once for every place that it takes.
    pub since_checkpoint: u32,
    /// The recorded events in order, each with the number of the last work before it.
    pub events: VecDeque<(u64, Event)>,
    /// Before more work is admitted, an event must follow the last.
    pub owes_event: bool,
}

/// Work in flight.
pub struct Entry {
    pub outcome: Outcome,
    /// The back end reports the work's outcome through this.
    pub ticket: Option<Ticket>,
    /// How many of the log's touches belong to this entry.
    pub touches: usize,
    /// The work on other lanes that it comes after.
    pub after: Marks,
    pub places: u32,
    pub span: Option<Box<Span>>,
    pub audience: Audience,
    pub scope: Option<ScopeId>,
}

/// How work goes, if its inputs are not poisoned.
pub enum Outcome {
    /// It succeeds, unless its ticket reports a failure.
    Queued,
    /// Its submit failed, after a part that writes had been queued.
    Failed(Error),
    /// Its submit failed before that, so its outputs stay as they were.
    Skipped,
}

/// Who is to hear that work has failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Claim,
    /// The next wait on its stream, unless the lane's fresh claim is on this work.
    Stream,
    /// It is a part of other work, or its caller has been given the error already.
    Nobody,
}

impl Log {
    pub fn new(lane: Arc<Lane>) -> Self {
        let (entries, touches, events) = Default::default();
        let (last, retired, places, since_checkpoint, owes_event) = Default::default();
        Self { lane, last, retired, entries, touches, places, since_checkpoint, events, owes_event }
    }

    /// The first event that follows the work with this number.
    #[inline]
    pub fn event_after(&self, number: u64) -> Option<&(u64, Event)> {
        self.events.get(self.events.partition_point(|&(own, _)| own < number))
    }

    /// `None` once the work is retired.
    #[inline]
    pub fn entry(&mut self, number: u64) -> Option<&mut Entry> {
        self.entries.get_mut(number.checked_sub(self.retired + 1)? as usize)
    }
}

#[inline]
pub(super) fn is_retired(logs: &[Log], mark: Mark) -> bool {
    mark.number <= logs[mark.lane].retired
}

/// Collects the latest mark of each lane.
#[derive(Default)]
pub(super) struct Latest(Marks);

impl Latest {
    #[inline]
    pub fn add(&mut self, mark: Mark) {
        match self.0.last_mut() {
            Some(last) if last.lane == mark.lane => *last = mark.max(*last),
            _ => self.0.push(mark),
        }
    }

    #[inline]
    pub fn marks(mut self) -> Marks {
        if self.0.len() > 1 {
            self.0.sort_unstable_by_key(|mark| (mark.lane, std::cmp::Reverse(mark.number)));
            self.0.dedup_by_key(|mark| mark.lane);
            self.0.shrink_to_fit();
        }
        self.0
    }
}

impl Ledger {
    #[inline]
    pub fn is_retired(&self, mark: Mark) -> bool {
        is_retired(&self.logs, mark)
    }

    #[inline]
    pub fn end_of(&self, lane: usize) -> Mark {
        Mark { lane, number: self.logs[lane].last }
    }

    /// The last work of every lane.
    pub fn ends(&self) -> impl Iterator<Item = Mark> {
        (0..self.logs.len()).map(|lane| self.end_of(lane))
    }

    pub(super) fn busy_ends(&self) -> impl Iterator<Item = Mark> {
        self.ends().filter(|&end| !self.is_retired(end))
    }

    pub(super) fn events(&self) -> impl Iterator<Item = RawEvent> {
        let recorded = self.logs.iter().flat_map(|log| &log.events).map(|(_, event)| event);
        self.spare_events.iter().chain(recorded).map(|event| **event)
    }

    /// The unfinished work that these touches conflict with.
    pub fn conflicts(&mut self, touches: &[Touch]) -> Marks {
        let logs = &self.logs;
        let mut found = Latest::default();
        for touch in touches {
            let uses = self.tracks.uses(touch.track);
            let is_retired = |mark| is_retired(logs, mark);
            uses.conflicts(touch, is_retired, |_| false, |mark, _| found.add(mark));
        }
        found.marks()
    }

    /// Ends an allocation, and gives the unfinished work that the memory's next owner must `wait` for.
    pub fn close_track(&mut self, track: usize, wait: Wait) -> Marks {
        let is_omitted = self.omits(wait);
        let logs = &self.logs;
        let mut found = Latest::default();
        self.tracks.close(track, |mark| {
            if !is_retired(logs, mark) && !is_omitted {
                found.add(mark);
            }
        });
        found.marks()
    }

    /// The wait that a test has removed.
    #[inline(always)]
    pub(super) fn omitted_wait(&self) -> Option<Wait> {
        #[cfg(any(test, feature = "testing"))]
        return self.planted.omitted_wait;
        #[cfg(not(any(test, feature = "testing")))]
        None
    }

    #[inline(always)]
    pub(super) fn omits(&self, wait: Wait) -> bool {
        self.omitted_wait() == Some(wait)
    }
}
