//! The idle blocks of one pool. It is plain bookkeeping, and never calls the driver.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::RangeInclusive;
use std::time::Instant;

use crate::backend::Address;
use crate::order::{Mark, Marks};

pub struct Block {
    pub address: Address,
    pub bytes: usize,
    /// The work of its last owner that is not known to have ended.
    pub pending: Marks,
}

/// Who asks for memory.
#[derive(Clone, Copy)]
pub enum Taker {
    /// Work that is queued on this lane.
    Lane(usize),
    /// Work that is queued on these two. Once `depth` blocks wait for them, it takes one of those
    /// and waits its turn, so a backlog needs no more memory.
    Ring {
        lanes: [usize; 2],
        depth: usize,
    },
    Host,
}

/// Blocks that wait for the same lanes first. They become free in the order of their first marks.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    lane: usize,
    second: Option<usize>,
}

/// A block's group, the number of its first mark, and its address, which keeps keys distinct.
type Key = (Group, u64, Address);

impl Group {
    fn keys(self) -> RangeInclusive<Key> {
        (self, 0, 0)..=(self, u64::MAX, Address::MAX)
    }
}

/// The blocks of one size.
#[derive(Default)]
struct Class {
    /// The blocks with no unfinished work, oldest first, each with the time when it became ready.
    ready: VecDeque<(Block, Instant)>,
    pending: BTreeMap<Key, Block>,
    /// The group that was polled last. The next poll starts after it.
    cursor: Group,
}

impl Class {
    fn file(&mut self, block: Block) {
        match block.pending[..] {
            [] => self.ready.push_back((block, Instant::now())),
            [Mark { lane, number }, ref others @ ..] => {
                let group = Group { lane, second: others.first().map(|it| it.lane) };
                self.pending.insert((group, number, block.address), block);
            }
        }
    }

    fn group_after(&self, group: Group) -> Option<Group> {
        let later = self.pending.range((Excluded(*group.keys().end()), Unbounded)).next();
        later.map(|((group, ..), _)| *group)
    }

    fn first_group(&self) -> Option<Group> {
        self.pending.keys().next().map(|(group, ..)| *group)
    }

    fn newest_of(&self, group: Group) -> Option<Key> {
        self.pending.range(group.keys()).next_back().map(|(&key, _)| key)
    }

    /// An old block that waits for these lanes alone, if there are `depth` such.
    fn turn_of(&self, lanes: [usize; 2], depth: usize) -> Option<Key> {
        let oldest_in = |groups: &[Group]| {
            let oldest = groups.iter().flat_map(|it| self.pending.range(it.keys()).take(depth));
            let mut own = oldest.filter(|(_, block)| block.pending.len() <= 2);
            let (&first, _) = own.next()?;
            (1 + own.count() >= depth).then_some(first)
        };
        let (low, high) = (lanes[0].min(lanes[1]), lanes[0].max(lanes[1]));
        let [low, high, both] = [(low, None), (high, None), (low, Some(high))]
            .map(|(lane, second)| Group { lane, second });
        // Another ring may share a lane. It would run short, if this took blocks beyond its need.
        oldest_in(&[both]).or_else(|| oldest_in(&[low, high, both]))
    }

    fn oldest_of(&self, group: Group) -> Option<(&Key, &Block)> {
        self.pending.range(group.keys()).next()
    }
}

/// The oldest block of a group, whose work is worth a poll.
pub struct Waiting {
    pub class: usize,
    pub group: Group,
    pub pending: Marks,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// All that has been taken from the back end.
    pub held: usize,
    pub idle: usize,
    pub peak: usize,
    pub limit: usize,
    pub driver_allocations: u64,
}

#[derive(Default)]
pub struct Shelves {
    classes: BTreeMap<usize, Class>,
    /// The block that was given last, and is in no class yet. It is often the next to be taken.
    latest: Option<Block>,
    pub usage: Usage,
    /// How many blocks have been evicted, and how many of those no longer count as held.
    pub evicted: u64,
    pub freed: u64,
}

impl Shelves {
    pub fn give(&mut self, block: Block) {
        self.usage.idle += block.bytes;
        self.file_latest();
        self.latest = Some(block);
    }

    fn file_latest(&mut self) {
        if let Some(block) = self.latest.take() {
            self.classes.entry(block.bytes).or_default().file(block);
        }
    }

    /// The block that was given last, if it is of this class and its work has ended.
    pub fn take_latest(
        &mut self,
        class: usize,
        is_retired: impl Fn(Mark) -> bool,
    ) -> Option<Block> {
        let is_free = |block: &Block| block.pending.iter().all(|&mark| is_retired(mark));
        let block = self.latest.take_if(|block| block.bytes == class && is_free(block))?;
        self.usage.idle -= class;
        Some(Block { pending: Marks::new(), ..block })
    }

    pub fn take(&mut self, class: usize, taker: Taker) -> Option<Block> {
        self.file_latest();
        let blocks = self.classes.get_mut(&class)?;
        let key = match taker {
            Taker::Lane(lane) => blocks.newest_of(Group { lane, second: None }),
            Taker::Ring { lanes, depth } if blocks.ready.is_empty() => blocks.turn_of(lanes, depth),
            _ => None,
        };
        let own = key.and_then(|key| blocks.pending.remove(&key));
        let block = own.or_else(|| Some(blocks.ready.pop_back()?.0))?;
        self.usage.idle -= class;
        Some(block)
    }

    /// Counts `bytes` against the limit, if there is room.
    pub fn reserve(&mut self, bytes: usize) -> bool {
        let usage = &mut self.usage;
        let fits = bytes <= usage.limit.saturating_sub(usage.held);
        usage.held += if fits { bytes } else { 0 };
        usage.peak = usage.peak.max(usage.held);
        fits
    }

    /// Takes the block that has been ready for longest out of the pool, if `wanted` accepts the
    /// time when it became ready. The block still counts as held.
    pub fn evict(&mut self, wanted: impl Fn(Instant) -> bool) -> Option<Block> {
        self.file_latest();
        let since = |class: &Class| class.ready.front().map(|&(_, since)| since);
        let classes = self.classes.values_mut().filter(|class| since(class).is_some_and(&wanted));
        let (block, _) = classes.min_by_key(|class| since(class))?.ready.pop_front()?;
        self.usage.idle -= block.bytes;
        self.evicted += 1;
        Some(block)
    }

    /// Up to `most` groups of a class. Each call goes on where the last one stopped.
    pub fn next_waiting(&mut self, class: usize, most: usize) -> Vec<Waiting> {
        let Some(blocks) = self.classes.get_mut(&class) else { return Vec::new() };
        let mut found = Vec::new();
        while let Some(group) = blocks.group_after(blocks.cursor).or_else(|| blocks.first_group())
            && found.len() < most
            && found.first().is_none_or(|first: &Waiting| first.group != group)
        {
            let pending = blocks.oldest_of(group).map(|(_, block)| block.pending.clone());
            found.push(Waiting { class, group, pending: pending.unwrap_or_default() });
            blocks.cursor = group;
        }
        found
    }

    pub fn any_pending(&mut self) -> Option<Mark> {
        self.file_latest();
        let (group, number, _) = self.classes.values().find_map(|it| it.pending.keys().next())?;
        Some(Mark { lane: group.lane, number: *number })
    }

    pub fn all_waiting(&mut self) -> Vec<Waiting> {
        self.file_latest();
        let classes: Vec<_> = self.classes.keys().copied().collect();
        classes.into_iter().flat_map(|class| self.next_waiting(class, usize::MAX)).collect()
    }

    /// Files a group's blocks anew, as far as some of their work is retired.
    pub fn promote(&mut self, waiting: &Waiting, is_retired: impl Fn(Mark) -> bool) {
        let Some(blocks) = self.classes.get_mut(&waiting.class) else { return };
        while let Some((&key, oldest)) = blocks.oldest_of(waiting.group)
            && oldest.pending.iter().any(|&mark| is_retired(mark))
            && let Some(mut block) = blocks.pending.remove(&key)
        {
            block.pending.retain(|mark| !is_retired(*mark));
            blocks.file(block);
        }
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Block> + use<> {
        self.file_latest();
        std::mem::take(&mut self.classes).into_values().flat_map(
            |Class { ready, pending, .. }| {
                ready.into_iter().map(|(block, _)| block).chain(pending.into_values())
            },
        )
    }
}
