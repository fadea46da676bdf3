//! Takes turns among the threads of the blocks that are resident on one worker.

use std::cell::Cell;
use std::ops::Range;

use super::batch::{Block, Turn};
use super::fibers::Fibers;
use super::meetings::{Meetings, Ready};
use super::wait::{Mailbox, Wait};
use super::{Failure, Grid, Progress, SHARED_START, check, panics, unflatten};

#[derive(Clone, Copy)]
#[repr(align(128))]
struct Line(#[expect(dead_code)] [u8; 128]);

thread_local! {
    /// These are kept so that a launch whose threads never wait allocates nothing.
    static SPARE_MEMORY: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
    static SPARE_MAILBOXES: Cell<Vec<Mailbox>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Scheduler<'a> {
    grid: &'a Grid<'a>,
    progress: &'a Progress,
    turn: &'a Turn,
    mailboxes: &'a [Mailbox],
    /// The resident blocks' memory, one after the other.
    memory: *mut Line,
    lines_per_block: usize,
    fibers: Fibers<'a>,
    meetings: Meetings<'a>,
    /// A warp of the block that runs, or that has panicked.
    running_warp: usize,
}

/// Calls `work` with a scheduler that runs `resident` blocks at a time.
///
/// # Safety
/// As for `execute`.
pub(super) unsafe fn with_scheduler(
    grid: &Grid<'_>,
    progress: &Progress,
    resident: usize,
    work: impl FnOnce(&mut Scheduler<'_>),
) {
    let lines_per_block = (SHARED_START + grid.shared_bytes).div_ceil(size_of::<Line>());
    let mut memory = SPARE_MEMORY.take();
    memory.resize(resident * lines_per_block, Line([0; 128]));
    let mut mailboxes = SPARE_MAILBOXES.take();
    mailboxes.resize_with(mailboxes.len().max(resident * grid.warps_per_block()), Mailbox::new);
    let _checker = grid.check.then(|| check::Session::start(grid));
    let turn = Turn::default();
    work(&mut Scheduler {
        grid,
        progress,
        turn: &turn,
        mailboxes: &mailboxes,
        memory: memory.as_mut_ptr(),
        lines_per_block,
        // SAFETY: the caller promises the launch. The fibers are dropped with this statement.
        fibers: unsafe { Fibers::new(grid, progress, &turn) },
        meetings: Meetings::new(grid, &mailboxes),
        running_warp: 0,
    });
    SPARE_MEMORY.set(memory);
    SPARE_MAILBOXES.set(mailboxes);
}

impl Scheduler<'_> {
    /// Runs these blocks together, to their end. They are as many as are resident.
    pub fn run(&mut self, blocks: Range<usize>) -> Result<(), Failure> {
        let outcome =
            panics::catch(|| self.take_turns(blocks.clone())).unwrap_or_else(|mut panic| {
                let block = blocks.start + self.running_warp / self.grid.warps_per_block();
                panic.block = unflatten(block, self.grid.blocks);
                panic.thread = unflatten(self.turn.culprit.get(), self.grid.threads);
                Err(Failure::Panic(panic))
            });
        outcome.inspect_err(|failure| self.fibers.end(&failure.describe()))
    }

    fn take_turns(&mut self, blocks: Range<usize>) -> Result<(), Failure> {
        if self.grid.check {
            let bytes = blocks.len() * self.lines_per_block * size_of::<Line>();
            check::new_shared_memory(self.memory.cast(), bytes);
        }
        if self.start(blocks)? {
            self.finish()?;
        }
        let finding = if self.grid.check { check::finding() } else { None };
        finding.map_or(Ok(()), |text| Err(Failure::Check(text)))
    }

    /// Resumes the waiting threads until all have exited.
    fn finish(&mut self) -> Result<(), Failure> {
        while let Some(Ready { warp, lanes, answer }) = self.meetings.next()? {
            self.running_warp = warp;
            self.turn.answer.set(answer);
            self.fibers.resume(warp, lanes, self.meetings.waiting(warp));
            self.settle(warp)?;
        }
        Ok(())
    }

    /// Runs each thread until it exits or has to wait. Gives whether any may be waiting.
    fn start(&mut self, blocks: Range<usize>) -> Result<bool, Failure> {
        let size = self.grid.block_size();
        for (slot, index) in blocks.clone().enumerate() {
            let first_warp = slot * self.grid.warps_per_block();
            self.running_warp = first_warp;
            self.turn.block.set(Some(self.block(slot, index)));
            let first_seat = first_warp * 32;
            let mut first = 0;
            while first < size {
                self.turn.first.set(first);
                let pause = self.fibers.start(first_seat + first)?;
                let thread = pause.thread as usize;
                if slot == 0 && first == 0 {
                    if pause.wait == Wait::Ended && blocks.len() == 1 {
                        return Ok(false);
                    }
                    self.fibers.make_room(blocks.len());
                    self.meetings.reset(blocks.clone());
                }
                if pause.wait != Wait::Ended {
                    self.fibers.keep(first_seat + first, first_seat + thread);
                }
                for passed in first..size.min(thread + 1) {
                    let wait = if passed == thread { pause.wait } else { Wait::Ended };
                    let warp = first_warp + passed / 32;
                    self.meetings.waiting(warp).add(wait, 1 << (passed % 32));
                    if passed % 32 == 31 || passed == size - 1 {
                        self.settle(warp)?;
                    }
                }
                first = thread + 1;
            }
        }
        Ok(true)
    }

    /// Block `index` of the grid, as the resident block number `slot`.
    fn block(&self, slot: usize, index: usize) -> Block {
        let warps = self.grid.warps_per_block();
        Block {
            index: unflatten(index, self.grid.blocks),
            blocks: self.grid.blocks,
            threads: self.grid.threads,
            memory: self.memory.wrapping_add(slot * self.lines_per_block).cast(),
            mailboxes: self.mailboxes[slot * warps..][..warps].as_ptr(),
            start: index * self.grid.block_size(),
        }
    }

    fn settle(&mut self, warp: usize) -> Result<(), Failure> {
        let spins = self.meetings.waiting(warp).lanes(Wait::Spin) != 0;
        if spins && self.progress.failure.get().is_some() {
            // A failed launch has its first failure already, so this one goes unreported.
            return Err(Failure::Cancelled);
        }
        self.meetings.settle(warp)
    }
}
