//! The loop over a block's threads. It is compiled into each kernel's entry point.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::{Discriminant, discriminant};
use core::panic::Location;
use core::sync::atomic::Ordering::Relaxed;

use corosensei::Yielder;

use super::{Grid, Progress, check, panics, unflatten};
use crate::abi::{Frame, Word};
use crate::sys::Context;
use crate::warp::Source;

/// What a thread waits for. It is resumed with one word.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    Block(bool),
    Warp,
    Ballot(bool),
    Shuffle { word: u32, from: u32, direction: Discriminant<Source> },
    Grid,
    Spin,
}

impl Wait {
    /// Whether a GPU waits for both with one instruction, so that the lanes of a warp can meet.
    pub fn is_like(self, other: Self) -> bool {
        match [self, other] {
            [Self::Shuffle { direction: own, .. }, Self::Shuffle { direction, .. }] => {
                own == direction
            }
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Pause {
    pub thread: usize,
    pub wait: Wait,
    pub location: &'static Location<'static>,
}

/// What the threads of a block have in common.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub index: [u32; 3],
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub memory: *mut u8,
    /// The global index of its first thread.
    pub start: usize,
}

/// The threads of a block from `first` on, until one of them has had to wait.
pub struct Batch<'a> {
    pub(crate) grid: &'a Grid<'a>,
    pub(super) progress: &'a Progress,
    pub(super) yielder: &'a Yielder<u32, Pause>,
    pub(super) block: Block,
    pub(super) first: usize,
    /// Where a thread that unwinds leaves its index.
    pub(super) culprit: &'a Cell<usize>,
}

impl Batch<'_> {
    pub(crate) fn is_cancelled(&self) -> bool {
        let is_cancelled = self.grid.token.is_some_and(|token| token.load(Relaxed) != 0);
        if is_cancelled {
            self.progress.was_interrupted.store(true, Relaxed);
        }
        is_cancelled
    }

    #[inline(never)]
    fn pause(&self, pause: Pause) -> u32 {
        if std::thread::panicking() {
            return self.answer_alone(pause);
        }
        let answer = self.yielder.suspend(pause);
        if self.grid.check {
            check::enter(self.block.start + pause.thread);
        }
        answer
    }

    /// Answers a destructor that runs during a panic, as if all other threads had exited.
    ///
    /// It cannot wait: the launch has failed, and ending a waiting fiber takes a second panic,
    /// which inside a destructor would abort the process.
    #[cold]
    fn answer_alone(&self, pause: Pause) -> u32 {
        const MOST_SPINS: u32 = 1 << 20;
        match pause.wait {
            Wait::Block(vote) => vote.into(),
            Wait::Ballot(vote) => u32::from(vote) << (pause.thread % 32),
            Wait::Shuffle { word, .. } => word,
            Wait::Warp | Wait::Grid => 0,
            Wait::Spin => {
                if self.progress.spins_in_panic.fetch_add(1, Relaxed) == MOST_SPINS {
                    panics::abort(format_args!(
                        "during a kernel's panic, a destructor waits at {} for a thread that has \
                         been stopped; do not wait for other threads in `Drop`",
                        pause.location
                    ));
                }
                std::thread::yield_now();
                0
            }
        }
    }
}

/// One thread. Unless the kernel waits, the optimiser keeps all of this in registers.
pub(crate) struct Local<'a> {
    pub batch: &'a Batch<'a>,
    pub block: Block,
    pub thread: [u32; 3],
    pub index: usize,
    pub owns_just_one: bool,
    pub is_checked: bool,
    has_waited: Cell<bool>,
}

impl Local<'_> {
    #[inline(always)]
    #[track_caller]
    pub fn wait(&self, wait: Wait) -> u32 {
        // During a panic the thread does not really pause, so no other fiber takes over the loop.
        if !std::thread::panicking() {
            self.has_waited.set(true);
        }
        self.batch.pause(Pause { thread: self.index, wait, location: Location::caller() })
    }

    /// Gives whether the loop is still this fiber's to continue.
    #[inline(always)]
    fn call(&self, words: *const Word, body: &impl Fn(*const Word, &mut Frame<'_>)) -> bool {
        struct Blame<'a>(&'a Cell<usize>, usize);
        impl Drop for Blame<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        let blame = Blame(self.batch.culprit, self.index);
        let context = Context(core::ptr::from_ref(self).cast());
        body(words, &mut Frame { context, shared_end: 0, launch: PhantomData });
        core::mem::forget(blame);
        !self.has_waited.get()
    }
}

/// The launch's arguments, for an entry point that does the whole launch itself.
pub fn words<'a>(batch: &Batch<'a>) -> &'a [Word] {
    batch.grid.words
}

/// Calls `body` for each thread of the batch.
///
/// # Safety
/// `body` is the kernel that the batch's launch was made for.
#[inline(always)]
pub unsafe fn run<const WORDS: usize>(
    batch: &Batch<'_>,
    body: impl Fn(*const Word, &mut Frame<'_>),
) {
    // A copy cannot alias the outputs, so the arguments stay in registers.
    let words: [Word; WORDS] =
        batch.grid.words.try_into().expect("the host passed other arguments");
    let (block, is_checked) = (batch.block, batch.grid.check);
    let size = block.threads.iter().product::<u32>() as usize;
    let local = |index, thread, owns_just_one, is_checked| Local {
        batch,
        block,
        thread,
        index,
        owns_just_one,
        is_checked,
        has_waited: Cell::new(false),
    };
    if !is_checked
        && block.threads[0] as usize == size
        && block.start + size <= batch.grid.owners_of_one
    {
        for index in batch.first..size {
            if !local(index, [index as u32, 0, 0], true, false).call(words.as_ptr(), &body) {
                return;
            }
        }
    } else {
        for index in batch.first..size {
            if is_checked {
                check::enter(block.start + index);
            }
            if !local(index, unflatten(index, block.threads), false, is_checked)
                .call(words.as_ptr(), &body)
            {
                return;
            }
        }
    }
}
