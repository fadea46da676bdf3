//! The one owner of a device's failures, from the retirement of the work until they are reported.
//!
//! A failure is kept for one of two readers:
//! - While the work has a claim, for that. Nobody else can take it away.
//! - After that, and only if nobody has seen it, for the next wait on its stream or its device.
//!
//! A failure of a scope's work is also kept for that scope, until its own body has been given it.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU64;
use std::ops::RangeInclusive;

use super::Mark;
use crate::error::{Body, Error};

/// A server may drop streams for weeks and never ask, so past this many they are only counted.
const MOST_ORPHANS: usize = 256;

#[derive(Default)]
pub struct Failures {
    claimed: BTreeMap<Mark, Failure>,
    /// Failures with no claim left. A reader of the poisoned outputs may have seen some of them
    /// since.
    unclaimed: BTreeMap<Mark, Failure>,
    /// The size at which the seen failures are next removed from `unclaimed`.
    sweep_at: usize,
    /// What no stream can report, such as the failures of dropped streams whose lanes are reused.
    orphans: VecDeque<Error>,
    /// The first orphan that found no room, and how many have.
    overflow: Option<(Error, u64)>,
    scopes: BTreeMap<ScopeId, Owned>,
    scopes_opened: u64,
}

/// One scope, on one of its streams.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScopeId(NonZeroU64);

#[derive(Clone)]
struct Failure {
    error: Error,
    /// The scope that queued the work.
    scope: Option<ScopeId>,
}

/// The failures of an open scope's work, in order.
struct Owned {
    body: Body,
    /// The body may have been given some of these since they were added.
    errors: Vec<Error>,
    /// The length at which the errors that the body has been given are next removed.
    sweep_at: usize,
}

impl Owned {
    fn add(&mut self, error: &Error) {
        if self.errors.len() >= self.sweep_at {
            self.errors.retain(|error| !self.body.was_given(error));
            self.sweep_at = 2 * self.errors.len() + 8;
        }
        if self.errors.last().is_none_or(|last| !last.is(error)) {
            self.errors.push(error.clone());
        }
    }
}

/// The work of a lane up to `end`.
fn up_to(end: Mark) -> RangeInclusive<Mark> {
    Mark { number: 0, ..end }..=end
}

impl Failures {
    pub(super) fn add(
        &mut self,
        mark: Mark,
        error: Error,
        is_claimed: bool,
        scope: Option<ScopeId>,
    ) {
        if let Some(owned) = scope.and_then(|scope| self.scopes.get_mut(&scope)) {
            owned.add(&error);
        }
        let failure = Failure { error, scope };
        if is_claimed {
            self.claimed.insert(mark, failure);
        } else {
            self.add_unclaimed(mark, failure);
        }
    }

    fn add_unclaimed(&mut self, mark: Mark, failure: Failure) {
        // Poison gives one error to all the work that follows, and one report is enough.
        let previous = self.unclaimed.range(up_to(mark)).next_back();
        if failure.error.is_seen() || previous.is_some_and(|(_, it)| it.error.is(&failure.error)) {
            return;
        }
        if self.unclaimed.len() >= self.sweep_at {
            self.unclaimed.retain(|_, it| !it.error.is_seen());
            self.sweep_at = 2 * self.unclaimed.len() + 8;
        }
        self.unclaimed.insert(mark, failure);
    }

    pub(super) fn has_any(&self, lane: usize) -> bool {
        let all = up_to(Mark { lane, number: u64::MAX });
        [&self.claimed, &self.unclaimed].iter().any(|it| it.range(all.clone()).next().is_some())
    }

    pub(super) fn of(&self, mark: Mark) -> Option<Error> {
        self.claimed.get(&mark).map(|failure| failure.error.clone())
    }

    /// The claim on retired work has ended.
    #[inline]
    pub(super) fn unclaim(&mut self, mark: Mark) {
        if let Some(failure) = self.claimed.remove(&mark) {
            self.add_unclaimed(mark, failure);
        }
    }

    pub(super) fn report_unclaimed(&mut self, end: Mark) -> Option<Error> {
        self.first_unclaimed(end).map(|(_, error)| error.given())
    }

    /// Gives the first unseen failure of a lane, up to `end`. A claim on it still gets it too.
    pub fn report_any(&mut self, end: Mark) -> Option<Error> {
        // This removes the seen ones in front, so that no later call passes them again.
        self.first_unclaimed(end);
        self.report_first(end, |_| true)
    }

    /// As `report_any`, but it leaves to each open scope what that owns.
    pub fn report_unowned(&mut self, end: Mark) -> Option<Error> {
        self.first_unclaimed(end);
        self.report_first(end, |it| it.scope.is_none_or(|scope| !self.scopes.contains_key(&scope)))
    }

    fn report_first(&self, end: Mark, is_wanted: impl Fn(&Failure) -> bool) -> Option<Error> {
        let firsts = [&self.unclaimed, &self.claimed].into_iter().filter_map(|failures| {
            failures.range(up_to(end)).find(|(_, it)| !it.error.is_seen() && is_wanted(it))
        });
        firsts.min_by_key(|&(mark, _)| mark).map(|(_, first)| first.error.clone().given())
    }

    #[inline]
    fn first_unclaimed(&mut self, end: Mark) -> Option<(Mark, Error)> {
        loop {
            let (&mark, Failure { error, .. }) = self.unclaimed.range(up_to(end)).next()?;
            if !error.is_seen() {
                return Some((mark, error.clone()));
            }
            self.unclaimed.remove(&mark);
        }
    }

    /// The lane that ends at `end` gets a new stream, which must not hear of the old one's failures.
    pub(super) fn orphan(&mut self, end: Mark) {
        while let Some((mark, error)) = self.first_unclaimed(end) {
            self.unclaimed.remove(&mark);
            self.add_orphan(error);
        }
    }

    /// Takes a scope's failures off their stream, so that its other users do not hear of them.
    pub fn orphan_scope(&mut self, scope: ScopeId) {
        let left = self.unclaimed.extract_if(.., |_, it| it.scope == Some(scope));
        let unseen: Vec<_> = left.map(|(_, it)| it.error).filter(|it| !it.is_seen()).collect();
        unseen.into_iter().for_each(|error| self.add_orphan(error));
    }

    /// Keeps an error that counts as seen, but has reached nobody, for `Device::synchronize`.
    pub fn put_back(&mut self, error: &Error) {
        self.add_orphan(error.unseen_copy());
    }

    fn add_orphan(&mut self, error: Error) {
        if self.orphans.len() == MOST_ORPHANS {
            self.orphans.retain(|error| !error.is_seen());
        }
        if self.orphans.len() < MOST_ORPHANS {
            self.orphans.push_back(error);
        } else {
            self.overflow.get_or_insert((error, 0)).1 += 1;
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

    /// Starts to keep the failures of the work that is queued with the result.
    pub fn open_scope(&mut self, body: Body) -> ScopeId {
        let scope = ScopeId(NonZeroU64::MIN.saturating_add(self.scopes_opened));
        self.scopes_opened += 1;
        self.scopes.insert(scope, Owned { body, errors: Vec::new(), sweep_at: 0 });
        scope
    }

    /// The first failure of a scope's work that its body has not been given, whoever else has.
    pub fn unhandled(&self, scope: ScopeId) -> Option<Error> {
        let Owned { body, errors, .. } = self.scopes.get(&scope)?;
        errors.iter().find(|error| !body.was_given(error)).cloned()
    }

    pub fn close_scope(&mut self, scope: ScopeId) {
        self.scopes.remove(&scope);
    }
}
