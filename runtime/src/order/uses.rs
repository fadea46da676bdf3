//! The unfinished uses of one allocation's bytes.

use std::collections::BTreeMap;

use super::{Mark, Wait};

/// So many uses are kept in a plain list. Most allocations never have more.
const RECENT: usize = 8;

/// What work does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Only reads it.
    Read,
    /// Reads and writes it.
    Write,
    /// Replaces all of it, whatever it held.
    Overwrite,
}

/// The bytes of an allocation that work accesses.
#[derive(Clone, Copy)]
pub struct Touch {
    pub track: usize,
    pub start: usize,
    pub end: usize,
    pub access: Access,
}

/// A use, without the number of its work. Uses that overlap a range lie together in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    writes: bool,
    /// The logarithm of its length, which bounds how far before a range it may start.
    class: u32,
    start: usize,
    end: usize,
    lane: usize,
}

impl Key {
    #[inline]
    fn of(touch: &Touch, lane: usize) -> Self {
        let Touch { start, end, access, .. } = *touch;
        Self {
            writes: access != Access::Read,
            class: (end - start).max(1).ilog2(),
            start,
            end,
            lane,
        }
    }

    #[inline]
    fn conflicts_with(&self, later: &Self) -> bool {
        (self.writes || later.writes) && self.start < later.end && later.start < self.end
    }

    /// Whether this use can be forgotten, since all that conflicts with it also waits for `later`.
    #[inline]
    fn is_replaced_by(&self, later: &Self) -> bool {
        let is_covered = later.start <= self.start && self.end <= later.end;
        is_covered && (later.writes || !self.writes && self.lane == later.lane)
    }

    /// What is left of this where a later write covers one of its ends. Without that, each of a
    /// row of ever shorter writes would conflict with all before it.
    fn trimmed_by(&self, later: &Self) -> Option<Self> {
        let (start, end) = match (later.start <= self.start, self.end <= later.end) {
            _ if !later.writes || !self.conflicts_with(later) => return None,
            (true, false) => (later.end, self.end),
            (false, true) => (self.start, later.start),
            _ => return None,
        };
        Some(Self { class: (end - start).ilog2(), start, end, ..*self })
    }

    fn wait_before(&self, later: &Self) -> Wait {
        match (self.writes, later.writes) {
            (_, false) => Wait::ReadAfterWrite,
            (false, true) => Wait::WriteAfterRead,
            (true, true) => Wait::WriteAfterWrite,
        }
    }

    #[inline]
    fn mark(&self, number: u64) -> Mark {
        Mark { lane: self.lane, number }
    }
}

#[derive(Default)]
pub struct Uses {
    recent: Vec<(Key, u64)>,
    older: Option<Box<Index>>,
}

/// Finds the uses that overlap a range, among very many.
#[derive(Default)]
struct Index {
    numbers: BTreeMap<Key, u64>,
    /// A bit for each class that reads may be in, and the same for writes.
    classes: [u64; 2],
    /// The lane that all the uses are on, if there is only one.
    sole_lane: Option<usize>,
    /// The number of the last write on each lane.
    last_writes: BTreeMap<usize, u64>,
    /// The size at which the finished ones are next removed.
    sweep_at: usize,
}

impl Index {
    /// Visits the uses that conflict with `later`, and removes those for which `keeps` is false.
    fn sift(&mut self, later: &Key, mut keeps: impl FnMut(&Key, u64) -> bool) {
        for writes in [true, false].into_iter().filter(|&writes| writes || later.writes) {
            let classes = self.classes[usize::from(writes)];
            for class in (0..usize::BITS).filter(|class| classes >> class & 1 == 1) {
                let longest = usize::MAX >> (usize::BITS - 1 - class);
                let from = |start| Key { writes, class, start, end: 0, lane: 0 };
                let near = from(later.start.saturating_sub(longest))..from(later.end);
                let goes =
                    |key: &Key, number: &mut u64| key.conflicts_with(later) && !keeps(key, *number);
                self.numbers.extract_if(near, goes).for_each(drop);
            }
        }
    }

    fn insert(&mut self, key: Key, number: u64) {
        self.classes[usize::from(key.writes)] |= 1 << key.class;
        self.sole_lane = self.sole_lane.filter(|&lane| lane == key.lane);
        if key.writes {
            let last = self.last_writes.entry(key.lane).or_default();
            *last = number.max(*last);
        }
        // Trimming can make two uses the same.
        let known = self.numbers.entry(key).or_default();
        *known = number.max(*known);
    }
}

impl Uses {
    /// Makes room, so that launches do not allocate.
    pub fn reserve(&mut self) {
        self.recent.reserve(4);
    }

    /// Whether any use may be on another lane than this.
    #[inline]
    pub fn may_cross(&self, lane: usize) -> bool {
        self.recent.iter().any(|(key, _)| key.lane != lane)
            || self.older.as_ref().is_some_and(|older| older.sole_lane != Some(lane))
    }

    /// Tells whether the latest use was the same touch on the same lane. If so, the lane has
    /// already waited for all that it must, and the use only gets this work's number.
    #[inline]
    pub fn repeat(&mut self, touch: &Touch, mark: Mark) -> bool {
        let writes = touch.access != Access::Read;
        let is_same = |last: &Key| {
            (last.start, last.end, last.lane, last.writes)
                == (touch.start, touch.end, mark.lane, writes)
        };
        let last = self.recent.last_mut().filter(|(last, _)| is_same(last));
        last.map(|(_, number)| *number = mark.number).is_some()
    }

    /// Reports the unfinished work that `touch` must come after. In place of very much work, it may
    /// report some that `is_awaited` anyway.
    pub fn conflicts(
        &mut self,
        touch: &Touch,
        is_retired: impl Fn(Mark) -> bool,
        is_awaited: impl Fn(Mark) -> bool,
        mut report: impl FnMut(Mark, Wait),
    ) {
        let later = Key::of(touch, 0);
        let mut visit = |key: &Key, number| {
            let is_pending = !is_retired(key.mark(number));
            if is_pending {
                report(key.mark(number), key.wait_before(&later));
            }
            is_pending
        };
        for (key, number) in self.recent.iter().filter(|(key, _)| key.conflicts_with(&later)) {
            visit(key, *number);
        }
        let Some(older) = &mut self.older else { return };
        let last_writes = older.last_writes.iter().map(|(&lane, &number)| Mark { lane, number });
        let pending = last_writes.filter(|&mark| !is_retired(mark));
        if !later.writes && older.last_writes.len() <= RECENT && pending.clone().all(is_awaited) {
            pending.for_each(|mark| report(mark, Wait::ReadAfterWrite));
        } else {
            older.sift(&later, &mut visit);
        }
    }

    /// Adds a use by work that comes after all that it conflicts with.
    pub fn note(&mut self, touch: &Touch, mark: Mark, is_retired: impl Fn(Mark) -> bool) {
        let new = Key::of(touch, mark.lane);
        let number = mark.number;
        if new.start == new.end {
            return;
        }
        let matters =
            |old: &Key, number| !old.is_replaced_by(&new) && !is_retired(old.mark(number));
        self.recent.retain(|(old, number)| matters(old, *number));
        self.recent.iter_mut().for_each(|(old, _)| *old = old.trimmed_by(&new).unwrap_or(*old));
        if let Some(older) = self.older.as_mut().filter(|_| new.writes) {
            let mut rests = Vec::new();
            older.sift(&new, |old, number| {
                let rest = old.trimmed_by(&new).filter(|_| matters(old, number));
                rests.extend(rest.map(|rest| (rest, number)));
                rest.is_none() && matters(old, number)
            });
            rests.into_iter().for_each(|(rest, number)| older.insert(rest, number));
        }
        if self.recent.len() >= RECENT {
            let sole_lane = Some(self.recent[0].0.lane);
            let empty = || Box::new(Index { sole_lane, ..Index::default() });
            let older = self.older.get_or_insert_with(empty);
            if older.numbers.len() >= older.sweep_at {
                older.numbers.retain(|old, number| !is_retired(old.mark(*number)));
                older.last_writes.retain(|&lane, &mut number| !is_retired(Mark { lane, number }));
                older.sweep_at = 2 * older.numbers.len() + RECENT;
            }
            self.recent.drain(..).for_each(|(key, number)| older.insert(key, number));
        }
        self.older.take_if(|older| older.numbers.is_empty());
        self.recent.push((new, number));
    }

    /// Adds a use of all the bytes, by the memory's last owner.
    pub fn inherit(&mut self, mark: Mark) {
        let all = Touch { track: 0, start: 0, end: usize::MAX, access: Access::Write };
        self.recent.push((Key::of(&all, mark.lane), mark.number));
    }

    /// Removes all uses, and gives their work.
    pub fn drain(&mut self) -> impl Iterator<Item = Mark> {
        let older = self.older.take().into_iter().flat_map(|older| older.numbers);
        self.recent.drain(..).chain(older).map(|(key, number)| key.mark(number))
    }
}
