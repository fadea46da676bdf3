//! The fibers of one worker. Each stays inside the kernel's entry point from block to block.

use std::cell::Cell;

use corosensei::{Coroutine, CoroutineResult};

use super::batch::{Batch, Turn};
use super::meetings::Waiting;
use super::stacks::{Stacks, Staggered};
use super::wait::{Pause, Wait, lanes_in};
use super::{Failure, Grid, Progress, panics};

type Fiber = Coroutine<(), Pause, (), Staggered>;

thread_local! {
    /// An empty list, kept so that a launch whose threads never wait allocates nothing.
    static SPARE_SEATS: Cell<Vec<Option<Fiber>>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Fibers<'a> {
    grid: &'a Grid<'a>,
    progress: &'a Progress,
    turn: &'a Turn,
    /// A seat is the place where one thread's fiber is kept while that thread waits. There are 32
    /// for each resident warp.
    seats: Vec<Option<Fiber>>,
    /// For each warp, the lanes whose fiber is in the middle of a thread.
    busy: Vec<u32>,
    stacks: Stacks,
}

impl<'a> Fibers<'a> {
    /// # Safety
    /// As for `execute`, and the result is dropped.
    pub unsafe fn new(grid: &'a Grid<'a>, progress: &'a Progress, turn: &'a Turn) -> Self {
        let mut seats = SPARE_SEATS.take();
        seats.push(None);
        let stacks = Stacks::new(grid.stack_bytes);
        Self { grid, progress, turn, seats, busy: Vec::new(), stacks }
    }

    /// Gives each thread of this many blocks a seat. Before that, all threads use the first.
    pub fn make_room(&mut self, blocks: usize) {
        let warps = blocks * self.grid.warps_per_block();
        self.stacks.reserve(blocks * self.grid.block_size());
        self.seats.resize_with(warps * 32, || None);
        self.busy.resize(warps, 0);
    }

    /// Has the idle fiber in `seat` run the turn's threads, until one of them has to wait.
    #[inline(always)]
    pub fn start(&mut self, seat: usize) -> Result<Pause, Failure> {
        let fiber = match &mut self.seats[seat] {
            Some(fiber) if !fiber.done() => fiber,
            _ => self.create(seat)?,
        };
        Ok(match fiber.resume(()) {
            CoroutineResult::Yield(pause) => pause,
            CoroutineResult::Return(()) => Pause::ended(self.grid.block_size()),
        })
    }

    #[inline(never)]
    fn create(&mut self, seat: usize) -> Result<&mut Fiber, Failure> {
        let stack = match self.seats[seat].take() {
            Some(done) => done.into_stack(),
            None => {
                let stack = self.stacks.take().map_err(Failure::Resources)?;
                // SAFETY: each of these stacks has hundreds of KiB.
                unsafe { Staggered::new(stack, seat) }
            }
        };
        let Self { grid, progress, turn, .. } = *self;
        // SAFETY: the fiber ends when `self` is dropped at the latest, and so within what it
        // borrows. `new` was promised that the entry point fits the launch.
        let fiber = unsafe {
            Fiber::with_stack_unchecked(stack, move |yielder, ()| {
                (grid.entry)(&Batch { grid, progress, yielder, turn });
            })
        };
        Ok(self.seats[seat].insert(fiber))
    }

    /// Gives the fiber that was started in seat `from` to the waiting thread of seat `to`.
    #[inline(always)]
    pub fn keep(&mut self, from: usize, to: usize) {
        if from != to {
            self.seats.swap(from, to);
        }
        self.busy[to / 32] |= 1 << (to % 32);
    }

    /// Runs each of these lanes to its next wait, and notes that in `waiting`.
    #[inline(never)]
    pub fn resume(&mut self, warp: usize, lanes: u32, waiting: &mut Waiting) {
        let seats = &mut self.seats.as_chunks_mut::<32>().0[warp];
        for lane in lanes_in(lanes) {
            let wait = match seats[lane].as_mut().map(|fiber| fiber.resume(())) {
                Some(CoroutineResult::Yield(pause)) => pause.wait,
                _ => Wait::Ended,
            };
            waiting.add(wait, 1 << lane);
        }
        self.busy[warp] &= !waiting.lanes(Wait::Ended);
    }

    /// Ends all fibers, and unwinds the threads that still wait. None may just be forgotten: one of
    /// its frames could hold a guard, as in `std::thread::scope`, that keeps the buffers borrowed.
    pub fn end(&mut self, cause: &str) {
        self.turn.block.set(None);
        for (index, seat) in self.seats.iter_mut().enumerate() {
            let Some(mut fiber) = seat.take() else { continue };
            let is_busy = self.busy.get(index / 32).is_some_and(|it| it >> (index % 32) & 1 != 0);
            if !is_busy && !fiber.done() {
                let _ = panics::catch(|| fiber.resume(()));
            }
            if cfg!(panic = "unwind") && !fiber.done() {
                let _ = panics::catch(|| fiber.force_unwind());
            }
            if !fiber.done() {
                panics::abort(format_args!(
                    "{cause}\nthe kernel's waiting threads cannot be unwound under `panic = \"abort\"`"
                ));
            }
            self.stacks.give(fiber.into_stack().into_inner());
        }
        self.busy.fill(0);
    }
}

impl Drop for Fibers<'_> {
    fn drop(&mut self) {
        self.end("a launch was abandoned");
        self.seats.clear();
        SPARE_SEATS.set(std::mem::take(&mut self.seats));
    }
}
