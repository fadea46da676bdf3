//! The bookkeeping of one stream. Lanes are reused, and their numbers go on, so a mark never dangles.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Locked, Mark, ScopeId, Touch};
use crate::backend::{RawEvent, RawStream, Ticket};
use crate::trace::Span;
use crate::{Error, Priority};

#[derive(Clone, Copy, PartialEq)]
pub enum LaneKind {
    Own(Priority),
    /// On the CPU: runs its work on the thread that queues it.
    Inline,
    /// Another library's stream, which holds work that the log does not show.
    Foreign,
}

/// Work in flight.
pub struct Entry {
    pub outcome: Outcome,
    /// With this the back end tells how it went, and frees what it kept for that.
    pub ticket: Option<Ticket>,
    pub touches: SmallVec<[Touch; 4]>,
    /// The work on other lanes that it was made to wait for.
    pub waits: SmallVec<[Mark; 1]>,
    pub span: Option<Box<Span>>,
    pub audience: Audience,
    pub scope: Option<ScopeId>,
}

/// How work goes, if its inputs are not poisoned.
pub enum Outcome {
    /// Well, unless its ticket tells otherwise.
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
    /// Its claim has been dropped, so the next wait on its stream.
    Stream,
    /// It is a part of other work, or its caller has been given the error already.
    Nobody,
}

pub struct Lane {
    pub raw: RawStream,
    pub kind: LaneKind,
    pub is_free: bool,
    /// The number of the last work queued, and of the last retired.
    pub last: u64,
    pub retired: u64,
    pub(super) log: VecDeque<Entry>,
    /// Each with the last work that it follows.
    pub events: VecDeque<(u64, Arc<RawEvent>)>,
    pub(super) owes_event: bool,
    /// By lane.
    pub(super) has_waited_for: Vec<u64>,
    /// The waits that have been queued since the last entry. The next entry takes them.
    pub(super) waits: SmallVec<[Mark; 1]>,
}

impl Locked<'_> {
    pub fn add_lane(&mut self, raw: RawStream, kind: LaneKind) -> usize {
        let (events, has_waited_for, waits) = Default::default();
        let log = VecDeque::with_capacity(if kind == LaneKind::Inline { 4 } else { 1024 });
        self.lanes.push(Lane {
            raw,
            kind,
            is_free: false,
            last: 0,
            retired: 0,
            log,
            events,
            owes_event: false,
            has_waited_for,
            waits,
        });
        self.lanes.len() - 1
    }

    /// A lane that no stream has, and that has no work left to hold up its next owner.
    pub fn reuse_lane(&mut self, kind: LaneKind) -> Option<usize> {
        let is_free = |lane: &Lane| lane.is_free && lane.kind == kind;
        let idle = self.lanes.iter().position(|lane| is_free(lane) && lane.log.is_empty());
        let index = idle.or_else(|| {
            (0..self.lanes.len()).find(|&lane| {
                let end = self.end_of(lane);
                is_free(&self.lanes[lane]) && self.is_done(end) && self.is_retired(end)
            })
        })?;
        let end = self.end_of(index);
        self.failures.orphan(end);
        self.lanes[index].is_free = false;
        Some(index)
    }

    #[inline]
    pub fn end_of(&self, lane: usize) -> Mark {
        Mark { lane, number: self.lanes[lane].last }
    }
}
