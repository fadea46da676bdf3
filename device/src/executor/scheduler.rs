//! Takes turns among the fibers of the blocks that are resident on one thread.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use super::batch::{Batch, Block, Pause, Wait};
use super::stacks::Stacks;
use super::{Failure, Grid, Progress, SHARED_START, check, describe, panics, unflatten};

type Fiber = Coroutine<u32, Pause, (), DefaultStack>;

#[derive(Clone, Copy)]
#[repr(align(128))]
struct Line(#[expect(dead_code)] [u8; 128]);

thread_local! {
    /// Kept between launches, so that a plain one allocates nothing.
    static SPARE_MEMORY: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

/// A thread that has had to wait, by its place among the resident threads.
struct Paused {
    fiber: Fiber,
    /// `None` once it can go on.
    pause: Option<Pause>,
}

#[derive(Clone, Default)]
struct Tally {
    live: usize,
    waiting: usize,
    /// A bit for each lane of each warp.
    live_lanes: [u32; 32],
    waiting_lanes: [u32; 32],
}

pub(super) struct Scheduler<'a> {
    grid: &'a Grid<'a>,
    progress: &'a Progress,
    size: usize,
    first_block: usize,
    paused: Vec<Option<Paused>>,
    /// Each with the word that it is resumed with.
    ready: VecDeque<(usize, u32)>,
    tallies: Vec<Tally>,
    at_grid_barrier: usize,
    memory: Vec<Line>,
    stacks: Stacks,
    culprit: &'a Cell<usize>,
    _checker: Option<check::Session>,
}

impl<'a> Scheduler<'a> {
    /// # Safety
    /// As for `execute`.
    pub unsafe fn new(
        grid: &'a Grid<'a>,
        progress: &'a Progress,
        culprit: &'a Cell<usize>,
    ) -> Self {
        Self {
            grid,
            progress,
            size: grid.threads.iter().product::<u32>() as usize,
            first_block: 0,
            paused: Vec::new(),
            ready: VecDeque::new(),
            tallies: Vec::new(),
            at_grid_barrier: 0,
            memory: SPARE_MEMORY.take(),
            stacks: Stacks::new(grid.stack_bytes),
            culprit,
            _checker: grid.check.then(|| check::Session::start(grid)),
        }
    }

    /// Runs these blocks together, to their end.
    pub fn run(&mut self, blocks: Range<usize>) -> Result<(), Failure> {
        self.try_run(blocks).inspect_err(|failure| self.end_fibers(&failure.describe()))
    }

    fn try_run(&mut self, blocks: Range<usize>) -> Result<(), Failure> {
        let lines = (SHARED_START + self.grid.shared_bytes).div_ceil(size_of::<Line>());
        self.memory.resize(lines * blocks.len(), Line([0; 128]));
        self.first_block = blocks.start;
        self.tallies.clear();
        let memory = self.memory.as_mut_ptr();
        if self.grid.check {
            check::new_shared_memory(memory.cast(), self.memory.len() * size_of::<Line>());
        }
        for (slot, index) in blocks.clone().enumerate() {
            let block = Block {
                index: unflatten(index, self.grid.blocks),
                blocks: self.grid.blocks,
                threads: self.grid.threads,
                memory: memory.wrapping_add(slot * lines).cast(),
                start: index * self.size,
            };
            self.start(slot, block, blocks.len())?;
        }
        while let Some((id, word)) = self.ready.pop_front() {
            let Some(Paused { fiber, .. }) = self.paused[id].take() else { continue };
            match self.resume(id / self.size, fiber, word)? {
                Some((fiber, pause)) => self.park(id, fiber, pause)?,
                None => self.exit(id..id + 1)?,
            }
        }
        if self.tallies.iter().any(|tally| tally.live > 0) {
            return Err(self.deadlock());
        }
        if self.grid.check {
            check::finding().map_or(Ok(()), |text| Err(Failure::Check(text)))
        } else {
            Ok(())
        }
    }

    /// Runs each thread of a block until it ends or has to wait.
    fn start(&mut self, slot: usize, block: Block, resident: usize) -> Result<(), Failure> {
        let (base, mut first) = (slot * self.size, 0);
        while first < self.size {
            let (grid, progress, culprit) = (self.grid, self.progress, self.culprit);
            let stack = self.stacks.take().map_err(Failure::Resources)?;
            // SAFETY: the fiber ends with this scheduler at the latest, and so within what it
            // borrows. `new` was promised that the entry point fits the launch.
            let fiber = unsafe {
                Fiber::with_stack_unchecked(stack, move |yielder, _| {
                    (grid.entry)(&Batch { grid, progress, yielder, block, first, culprit });
                })
            };
            let outcome = self.resume(slot, fiber, 0)?;
            if outcome.is_none() && first == 0 && resident == 1 {
                return Ok(());
            }
            if self.tallies.is_empty() {
                self.prepare_to_wait(resident);
            }
            let end = outcome.as_ref().map_or(self.size, |(_, pause)| pause.thread);
            self.exit(base + first..base + end)?;
            if let Some((fiber, pause)) = outcome {
                self.park(base + end, fiber, pause)?;
            }
            first = end + 1;
        }
        Ok(())
    }

    fn prepare_to_wait(&mut self, resident: usize) {
        self.stacks.reserve(resident * self.size);
        self.paused.resize_with(resident * self.size, || None);
        let mut tally = Tally { live: self.size, ..Tally::default() };
        for thread in 0..self.size {
            tally.live_lanes[thread / 32] |= 1 << (thread % 32);
        }
        self.tallies.resize(resident, tally);
    }

    fn resume(
        &mut self,
        slot: usize,
        mut fiber: Fiber,
        word: u32,
    ) -> Result<Option<(Fiber, Pause)>, Failure> {
        match panics::catch(|| fiber.resume(word)) {
            Ok(CoroutineResult::Yield(pause)) => Ok(Some((fiber, pause))),
            Ok(CoroutineResult::Return(())) => {
                self.stacks.give(fiber.into_stack());
                Ok(None)
            }
            Err(mut panic) => {
                panic.block = unflatten(self.first_block + slot, self.grid.blocks);
                panic.thread = unflatten(self.culprit.get(), self.grid.threads);
                Err(Failure::Panic(panic))
            }
        }
    }

    fn park(&mut self, id: usize, fiber: Fiber, pause: Pause) -> Result<(), Failure> {
        self.paused[id] = Some(Paused { fiber, pause: Some(pause) });
        let (slot, warp) = (id / self.size, pause.thread / 32);
        match pause.wait {
            Wait::Block(_) => {
                self.tallies[slot].waiting += 1;
                self.release_block(slot)?;
            }
            Wait::Warp | Wait::Ballot(_) | Wait::Shuffle { .. } => {
                self.tallies[slot].waiting_lanes[warp] |= 1 << (pause.thread % 32);
                self.release_warp(slot, warp)?;
            }
            Wait::Grid => {
                self.at_grid_barrier += 1;
                if self.at_grid_barrier == self.paused.len() {
                    self.at_grid_barrier = 0;
                    self.release(0..self.paused.len(), |_| 0)?;
                }
            }
            // A failed launch has its first failure already, so this one goes unreported.
            Wait::Spin if self.progress.failure.get().is_some() => return Err(Failure::Cancelled),
            Wait::Spin => {
                if self.ready.len() < 32 {
                    std::thread::yield_now();
                }
                self.release(id..id + 1, |_| 0)?;
            }
        }
        Ok(())
    }

    fn exit(&mut self, ids: Range<usize>) -> Result<(), Failure> {
        for id in ids {
            let (slot, thread) = (id / self.size, id % self.size);
            self.tallies[slot].live -= 1;
            self.tallies[slot].live_lanes[thread / 32] &= !(1 << (thread % 32));
            self.release_warp(slot, thread / 32)?;
            self.release_block(slot)?;
        }
        Ok(())
    }

    fn pause_of(&self, id: usize) -> Option<Pause> {
        self.paused[id].as_ref()?.pause
    }

    fn release_block(&mut self, slot: usize) -> Result<(), Failure> {
        let tally = &mut self.tallies[slot];
        if tally.waiting == 0 || tally.waiting < tally.live {
            return Ok(());
        }
        tally.waiting = 0;
        let ids = slot * self.size..(slot + 1) * self.size;
        let pauses = ids.clone().filter_map(|id| self.pause_of(id));
        let votes = pauses.filter(|pause| matches!(pause.wait, Wait::Block(true))).count();
        self.release(ids, |_| votes as u32)
    }

    fn release_warp(&mut self, slot: usize, warp: usize) -> Result<(), Failure> {
        let tally = &mut self.tallies[slot];
        let lanes = tally.waiting_lanes[warp];
        if lanes == 0 || lanes != tally.live_lanes[warp] {
            return Ok(());
        }
        tally.waiting_lanes[warp] = 0;
        let first = slot * self.size + warp * 32;
        let ids = first..(first + 32).min((slot + 1) * self.size);
        let mut waiting = ids.clone().filter_map(|id| Some((id, self.pause_of(id)?)));
        if let Some((id, pause)) = waiting.next()
            && let Some((other, _)) = waiting.find(|(_, other)| !other.wait.is_like(pause.wait))
        {
            return Err(self.mismatch("divergent barrier", (id, pause), other));
        }
        let (mut words, mut votes) = ([None; 32], 0);
        for (lane, id) in ids.clone().enumerate() {
            match self.pause_of(id).map(|pause| pause.wait) {
                Some(Wait::Ballot(true)) => votes |= 1 << lane,
                Some(Wait::Shuffle { word, .. }) => words[lane] = Some(word),
                _ => {}
            }
        }
        self.release(ids, |wait| match wait {
            Wait::Shuffle { word, from, .. } => words[from as usize].unwrap_or(word),
            _ => votes,
        })
    }

    /// Lets the waiting threads among `ids` go on.
    fn release(&mut self, ids: Range<usize>, answer: impl Fn(Wait) -> u32) -> Result<(), Failure> {
        if self.grid.check {
            self.check_meeting(ids.clone())?;
        }
        for id in ids {
            if let Some(pause) = self.paused[id].as_mut().and_then(|paused| paused.pause.take()) {
                self.ready.push_back((id, answer(pause.wait)));
            }
        }
        Ok(())
    }

    fn check_meeting(&self, ids: Range<usize>) -> Result<(), Failure> {
        let mut waiting = ids.filter_map(|id| Some((id, self.pause_of(id)?)));
        let Some((id, pause)) = waiting.next() else { return Ok(()) };
        if let Some((other, _)) = waiting.find(|(_, other)| other.location != pause.location) {
            return Err(self.mismatch("divergent barrier", (id, pause), other));
        }
        check::meet(self.first_block * self.size + id, pause.wait);
        Ok(())
    }

    fn whereabouts(&self, id: usize) -> String {
        let who = describe(
            self.grid.blocks,
            self.grid.threads,
            self.first_block + id / self.size,
            id % self.size,
        );
        match self.pause_of(id) {
            Some(pause) => format!("{who} waits at {}", pause.location),
            None => format!("{who} has ended"),
        }
    }

    fn deadlock(&self) -> Failure {
        let waiting: Vec<_> =
            (0..self.paused.len()).filter_map(|id| Some((id, self.pause_of(id)?))).collect();
        let (id, pause) = waiting[0];
        match waiting.iter().find(|(_, other)| !other.wait.is_like(pause.wait)) {
            Some(&(other, _)) => self.mismatch("deadlock", (id, pause), other),
            // Only the grid barrier waits for threads that have ended.
            None => self.panic_at(id, pause, crate::grid::LEFT_EARLY.to_owned()),
        }
    }

    /// Two threads that wait for each other in different places.
    fn mismatch(&self, title: &str, (id, pause): (usize, Pause), other: usize) -> Failure {
        let text = format!("{title}: {}, but {}", self.whereabouts(id), self.whereabouts(other));
        if self.grid.check {
            return Failure::Check(text);
        }
        let rule = "threads that wait for each other must make the same calls in the same order";
        self.panic_at(id, pause, format!("{text}; {rule}"))
    }

    fn panic_at(&self, id: usize, pause: Pause, message: String) -> Failure {
        Failure::Panic(crate::abi::Panic {
            file: pause.location.file().to_owned(),
            line: pause.location.line(),
            column: pause.location.column(),
            message,
            block: unflatten(self.first_block + id / self.size, self.grid.blocks),
            thread: unflatten(pause.thread, self.grid.threads),
        })
    }

    /// Unwinds the threads that still wait. None may just be forgotten: a frame of its could be a
    /// guard, such as `std::thread::scope`, that keeps the launch's buffers borrowed.
    fn end_fibers(&mut self, cause: &str) {
        for Paused { mut fiber, .. } in self.paused.drain(..).flatten() {
            if cfg!(panic = "unwind") {
                let _ = panics::catch(|| fiber.force_unwind());
            }
            if !fiber.done() {
                panics::abort(format_args!(
                    "{cause}\nthe kernel's waiting threads cannot be unwound under `panic = \"abort\"`"
                ));
            }
            self.stacks.give(fiber.into_stack());
        }
    }
}

impl Drop for Scheduler<'_> {
    fn drop(&mut self) {
        self.end_fibers("a launch was abandoned");
        SPARE_MEMORY.set(std::mem::take(&mut self.memory));
    }
}
