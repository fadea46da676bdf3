//! Finds races and reads of unwritten shared memory. A checked launch runs on one thread.
//!
//! Every access gets a time from one clock. An earlier access is ordered before a later one by a
//! barrier that both threads have passed between them, or by a release after the first and then an
//! acquire before the second. Which atomic linked those two is not tracked, so a launch that uses
//! them may hide a race; a finding is always real.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::Location;

use super::{Grid, Wait, describe};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Touch {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    AtomicUpdate,
}

impl Touch {
    fn is_atomic(self) -> bool {
        !matches!(self, Self::Read | Self::Write)
    }

    fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::AtomicRead)
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::AtomicRead => "atomically reads",
            Self::AtomicWrite | Self::AtomicUpdate => "atomically writes",
        }
    }
}

#[derive(Clone, Copy)]
struct Access {
    /// The global index of the thread.
    thread: usize,
    time: u64,
    touch: Touch,
    location: &'static Location<'static>,
}

/// The last write, and the last reads since by two different threads.
#[derive(Clone, Copy, Default)]
struct History {
    write: Option<Access>,
    reads: [Option<Access>; 2],
}

#[derive(Default)]
struct BlockClock {
    barrier: u64,
    warp_barriers: [u64; 32],
    /// The time of any thread's latest acquire, and what that time was at the last barrier.
    acquired: u64,
    acquired_by_all: u64,
    /// The time and thread of each release, and the time of the barrier before it.
    releases: Vec<(u64, usize, u64)>,
}

#[derive(Default)]
struct Checker {
    blocks: [u32; 3],
    threads: [u32; 3],
    size: usize,
    current: usize,
    time: u64,
    grid_barrier: u64,
    clocks: HashMap<usize, BlockClock>,
    acquired: HashMap<usize, u64>,
    /// The history of each element of device memory.
    global: HashMap<usize, History>,
    /// The history of each byte of shared memory, since views of different types may overlap.
    shared: Vec<History>,
    shared_start: usize,
    finding: Option<String>,
}

thread_local! {
    static CHECKER: RefCell<Checker> = RefCell::default();
}

/// Keeps the checker for one launch.
pub(super) struct Session;

impl Session {
    pub fn start(grid: &Grid<'_>) -> Self {
        CHECKER.set(Checker {
            blocks: grid.blocks,
            threads: grid.threads,
            size: grid.block_size(),
            ..Checker::default()
        });
        Self
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        CHECKER.take();
    }
}

pub(super) fn new_shared_memory(start: *mut u8, bytes: usize) {
    CHECKER.with_borrow_mut(|checker| {
        checker.shared.clear();
        checker.shared.resize(bytes, History::default());
        checker.shared_start = start.addr();
    });
}

/// Says which thread runs now.
#[inline(never)]
pub(super) fn enter(thread: usize) {
    CHECKER.with_borrow_mut(|checker| checker.current = thread);
}

pub(super) fn finding() -> Option<String> {
    CHECKER.with_borrow_mut(|checker| checker.finding.take())
}

/// The group of `thread` has met. Shuffles and votes order no memory.
pub(super) fn meet(thread: usize, wait: Wait) {
    CHECKER.with_borrow_mut(|checker| {
        checker.time += 1;
        let clock = checker.clocks.entry(thread / checker.size).or_default();
        match wait {
            Wait::Block => (clock.barrier, clock.acquired_by_all) = (checker.time, clock.acquired),
            Wait::Warp => {
                clock.warp_barriers[thread % checker.size / 32] = checker.time;
                clock.acquired_by_all = clock.acquired;
            }
            Wait::Grid => checker.grid_barrier = checker.time,
            _ => {}
        }
    });
}

#[inline(never)]
pub(crate) fn synchronise(acquires: bool, releases: bool) {
    CHECKER.with_borrow_mut(|checker| {
        checker.time += 1;
        let clock = checker.clocks.entry(checker.current / checker.size).or_default();
        if releases {
            let barrier =
                clock.barrier.max(clock.warp_barriers[checker.current % checker.size / 32]);
            clock.releases.push((checker.time, checker.current, barrier));
        }
        if acquires {
            clock.acquired = checker.time;
            checker.acquired.insert(checker.current, checker.time);
        }
    });
}

#[inline(never)]
pub(crate) fn touch(
    start: *mut u8,
    bytes: usize,
    element_bytes: usize,
    is_shared: bool,
    touch: Touch,
    location: &'static Location<'static>,
) {
    CHECKER.with_borrow_mut(|checker| {
        checker.time += 1;
        let access = Access { thread: checker.current, time: checker.time, touch, location };
        for address in (start.addr()..start.addr() + bytes).step_by(if is_shared {
            1
        } else {
            element_bytes.max(1)
        }) {
            checker.record(address, is_shared, access);
        }
    });
}

impl Checker {
    fn history(&mut self, address: usize, is_shared: bool) -> &mut History {
        if is_shared {
            &mut self.shared[address - self.shared_start]
        } else {
            self.global.entry(address).or_default()
        }
    }

    fn record(&mut self, address: usize, is_shared: bool, access: Access) {
        let history = self.history(address, is_shared);
        let History { write, reads } = *history;
        if access.touch.writes() {
            history.write = Some(access);
            if !access.touch.is_atomic() {
                history.reads = [None; 2];
            }
        } else {
            history.reads = [
                Some(access),
                reads[usize::from(reads[0].is_some_and(|read| read.thread == access.thread))],
            ];
        }
        if self.finding.is_some() {
            return;
        }
        if is_shared
            && write.is_none()
            && !matches!(access.touch, Touch::Write | Touch::AtomicWrite)
        {
            self.finding = Some(format!("read of unwritten shared memory: {}", self.tell(access)));
            return;
        }
        let rivals = [write, reads[0], reads[1]];
        let rivals = &rivals[..if access.touch.writes() { 3 } else { 1 }];
        if let Some(rival) = rivals.iter().flatten().find(|&&earlier| self.races(earlier, access)) {
            let memory = if is_shared { "shared memory" } else { "`Cells`" };
            self.finding = Some(format!(
                "race on {memory}: {}, and {}, with no barrier between",
                self.tell(*rival),
                self.tell(access)
            ));
        }
    }

    fn races(&self, earlier: Access, later: Access) -> bool {
        if earlier.thread == later.thread
            || earlier.time < self.grid_barrier
            || earlier.touch.is_atomic() && later.touch.is_atomic()
        {
            return false;
        }
        let place = |access: Access| (access.thread / self.size, access.thread % self.size / 32);
        let ((block, warp), (later_block, later_warp)) = (place(earlier), place(later));
        let Some(clock) = self.clocks.get(&block) else { return true };
        if block == later_block
            && (earlier.time < clock.barrier
                || warp == later_warp && earlier.time < clock.warp_barriers[warp])
        {
            return false;
        }
        let own = self.acquired.get(&later.thread).copied().unwrap_or(0);
        let acquired =
            own.max(self.clocks.get(&later_block).map_or(0, |clock| clock.acquired_by_all));
        let since = clock.releases.partition_point(|&(time, ..)| time < earlier.time);
        let mut between =
            clock.releases[since..].iter().take_while(|&&(time, ..)| time <= acquired);
        !between.any(|&(_, thread, barrier)| thread == earlier.thread || earlier.time < barrier)
    }

    fn tell(&self, access: Access) -> String {
        let who = describe(
            self.blocks,
            self.threads,
            access.thread / self.size,
            access.thread % self.size,
        );
        format!("{who} {} at {}", access.touch.verb(), access.location)
    }
}
