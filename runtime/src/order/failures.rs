//! The one owner of a device's failures, from the retirement of the work until they are reported.
//!
//! A failure is kept for one of two readers:
//! - While the work has a [`Claim`](crate::claim::Claim), for that. Nobody else can take it away.
//! - After that, and only if nobody has seen it, for the next wait on its stream or its device.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use super::Mark;
use crate::Error;
use crate::sync::modelled::thread::{self, ThreadId};

/// A server may drop streams for weeks and never ask, so past this many they are only counted.
const MOST_ORPHANS: usize = 256;

#[derive(Default)]
pub struct Failures {
    claimed: BTreeMap<Mark, Error>,
    /// Some may have been seen since, by a reader of the poisoned outputs.
    unclaimed: BTreeMap<Mark, Error>,
    /// The size of `unclaimed` at which those are next removed.
    sweep_at: usize,
    /// The unclaimed failures of dropped streams whose lanes have new owners.
    orphans: VecDeque<Error>,
    /// The first orphan that found no room, and how many have.
    overflow: Option<(Error, u64)>,
    listeners: BTreeMap<ListenerId, Listener>,
    next_listener: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListenerId(u64);

/// A scope must not succeed because another thread was first to hear that its work failed.
struct Listener {
    after: Mark,
    thread: ThreadId,
    told_to_others: Option<Error>,
}

/// The work of a lane up to `end`.
fn up_to(end: Mark) -> RangeInclusive<Mark> {
    Mark { number: 0, ..end }..=end
}

impl Failures {
    pub(super) fn add(&mut self, mark: Mark, error: Error, is_claimed: bool) {
        if is_claimed {
            self.claimed.insert(mark, error);
            return;
        }
        // Poison gives one error to all the work that follows, and one report is enough.
        let previous = self.unclaimed.range(up_to(mark)).next_back();
        if error.is_seen() || previous.is_some_and(|(_, previous)| previous.is(&error)) {
            return;
        }
        if self.unclaimed.len() >= self.sweep_at {
            self.unclaimed.retain(|_, error| !error.is_seen());
            self.sweep_at = 2 * self.unclaimed.len() + 8;
        }
        self.unclaimed.insert(mark, error);
    }

    /// Why retired work failed, for its claim.
    #[inline]
    pub fn of(&self, mark: Mark) -> Option<Error> {
        self.claimed.get(&mark).cloned()
    }

    /// The claim on retired work has ended.
    #[inline]
    pub(super) fn unclaim(&mut self, mark: Mark) {
        if let Some(error) = self.claimed.remove(&mark) {
            self.add(mark, error, false);
        }
    }

    /// Gives the first unseen failure of a lane, up to `end`, that has no claim left to report it.
    #[inline]
    pub fn report_unclaimed(&mut self, end: Mark) -> Option<Error> {
        let (mark, error) = self.first_unclaimed(end)?;
        Some(self.report(mark, error))
    }

    /// Gives the first unseen failure of a lane, up to `end`. A claim on it still gets it too.
    pub fn report_any(&mut self, end: Mark) -> Option<Error> {
        let unclaimed = self.first_unclaimed(end);
        let claimed = self.claimed.range(up_to(end)).find(|(_, error)| !error.is_seen());
        let claimed = claimed.map(|(&mark, error)| (mark, error.clone()));
        let (mark, error) = unclaimed.into_iter().chain(claimed).min_by_key(|&(mark, _)| mark)?;
        Some(self.report(mark, error))
    }

    #[inline]
    fn first_unclaimed(&mut self, end: Mark) -> Option<(Mark, Error)> {
        loop {
            let (&mark, error) = self.unclaimed.range(up_to(end)).next()?;
            if !error.is_seen() {
                return Some((mark, error.clone()));
            }
            self.unclaimed.remove(&mark);
        }
    }

    #[cold]
    fn report(&mut self, mark: Mark, error: Error) -> Error {
        let thread = thread::current().id();
        for listener in self.listeners.values_mut() {
            let is_heard = listener.after.lane == mark.lane && listener.after < mark;
            if is_heard && listener.thread != thread {
                listener.told_to_others.get_or_insert_with(|| error.clone());
            }
        }
        error.given()
    }

    /// The lane that ends at `end` gets a new stream, which must not hear of the old one's failures.
    pub(super) fn orphan(&mut self, end: Mark) {
        while let Some((mark, error)) = self.first_unclaimed(end) {
            self.unclaimed.remove(&mark);
            if self.orphans.len() == MOST_ORPHANS {
                self.orphans.retain(|error| !error.is_seen());
            }
            if self.orphans.len() < MOST_ORPHANS {
                self.orphans.push_back(error);
            } else {
                self.overflow.get_or_insert((error, 0)).1 += 1;
            }
        }
    }

    /// Gives the first unseen failure that no stream can report any more.
    pub fn report_orphan(&mut self) -> Option<Error> {
        let unseen = std::iter::from_fn(|| self.orphans.pop_front()).find(|error| !error.is_seen());
        unseen.map(Error::given).or_else(|| {
            let (first, count) = self.overflow.take()?;
            let message = format!(
                "{count} more failures on dropped streams were counted, since only {MOST_ORPHANS} \
                 are kept; wait for a stream before dropping it. The first was: {first}"
            );
            Some(Error::new(first.kind(), message))
        })
    }

    /// Starts to note what other threads are told of the work that follows `after` on its lane.
    pub fn listen(&mut self, after: Mark) -> ListenerId {
        let id = ListenerId(self.next_listener);
        self.next_listener += 1;
        let listener = Listener { after, thread: thread::current().id(), told_to_others: None };
        self.listeners.insert(id, listener);
        id
    }

    /// Gives the first failure that another thread was told of meanwhile.
    pub fn stop_listening(&mut self, id: ListenerId) -> Option<Error> {
        self.listeners.remove(&id)?.told_to_others
    }
}
