//! The bookkeeping of one stream. Lanes are reused, and their numbers go on, so a mark never dangles.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Locked, Mark, Touch};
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
    pub ticket: Option<Ticket>,
    pub touches: SmallVec<[Touch; 4]>,
    pub waits: SmallVec<[Mark; 1]>,

    pub span: Option<Box<Span>>,
    pub is_silent: bool,
    /// Its completion has been dropped.
    pub is_abandoned: bool,
}

/// Consecutive work that failed for one reason.
pub struct Failure {
    pub numbers: RangeInclusive<u64>,
    pub error: Error,
    pub is_abandoned: bool,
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
    /// Those of the next entry.
    pub(super) waits: SmallVec<[Mark; 1]>,
    pub(super) failures: Vec<Failure>,
}

impl Locked<'_> {
    pub fn add_lane(&mut self, raw: RawStream, kind: LaneKind) -> usize {
        let (events, has_waited_for, waits, failures) = Default::default();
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
            failures,
        });
        self.lanes.len() - 1
    }

    /// A lane that no stream has, and that has no work left to hold up its next owner.
    pub fn reuse_lane(&mut self, kind: LaneKind) -> Option<usize> {
        let is_free = |lane: &Lane| lane.is_free && lane.kind == kind;
        let idle = self.lanes.iter().position(|lane| is_free(lane) && lane.log.is_empty());
        let index = idle.or_else(|| {
            (0..self.lanes.len())
                .find(|&lane| is_free(&self.lanes[lane]) && self.is_done(self.end_of(lane)))
        })?;
        let lane = &mut self.lanes[index];
        lane.is_free = false;
        lane.failures.clear();
        Some(index)
    }

    pub fn end_of(&self, lane: usize) -> Mark {
        Mark { lane, number: self.lanes[lane].last }
    }
}
