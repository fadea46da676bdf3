//! The loop over a block's threads. It is compiled into each kernel's entry point.

use core::cell::Cell;
use core::panic::Location;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use corosensei::Yielder;

use super::wait::{Mailbox, Pause, Wait};
use super::{Grid, Progress, check, panics, unflatten};
use crate::abi::{Frame, Word};
use crate::sys::Context;

/// What the threads of a block have in common.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub index: [u32; 3],
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub memory: *mut u8,
    /// A mailbox for each of the block's warps.
    pub(super) mailboxes: *const Mailbox,
    /// The global index of its first thread.
    pub start: usize,
}

/// What the scheduler and the fiber that runs tell each other.
#[derive(Default)]
pub(super) struct Turn {
    /// An idle fiber runs the threads of this block from `first` on. With no block, it returns.
    pub block: Cell<Option<Block>>,
    pub first: Cell<usize>,
    /// The scheduler's answer to a thread that has waited.
    pub answer: Cell<u32>,
    /// Where a thread that unwinds leaves its index.
    pub culprit: Cell<usize>,
}

/// The threads that the scheduler gives to one fiber.
pub struct Batch<'a> {
    pub(crate) grid: &'a Grid<'a>,
    pub(super) progress: &'a Progress,
    pub(super) yielder: &'a Yielder<(), Pause>,
    pub(super) turn: &'a Turn,
}

impl Batch<'_> {
    #[inline]
    pub(crate) fn ticket(&self) -> &AtomicU64 {
        &self.progress.ticket
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        let is_cancelled = self.grid.token.is_some_and(|token| token.load(Relaxed) != 0);
        if is_cancelled {
            self.progress.was_interrupted.store(true, Relaxed);
        }
        is_cancelled
    }

    /// Answers a destructor that runs during a panic, as if all other threads had exited.
    ///
    /// It cannot wait: the launch has failed, and ending a waiting fiber takes a second panic,
    /// which inside a destructor would abort the process.
    #[cold]
    fn answer_alone(&self, wait: Wait, thread: usize, location: &Location<'_>) -> u32 {
        const MOST_SPINS: u32 = 1 << 20;
        match wait {
            Wait::BlockVote => 1,
            Wait::BallotVote => 1 << (thread % 32),
            Wait::Spin => {
                if self.progress.spins_in_panic.fetch_add(1, Relaxed) == MOST_SPINS {
                    panics::abort(format_args!(
                        "during a kernel's panic, a destructor waits at {location} for a thread that has \
                         been stopped; do not wait for other threads in `Drop`"
                    ));
                }
                std::thread::yield_now();
                0
            }
            _ => 0,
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
        if std::thread::panicking() {
            return self.batch.answer_alone(wait, self.index, Location::caller());
        }
        let (mailbox, lane) = self.mailbox();
        mailbox.locations[lane].set(Location::caller());
        let answer = self.pause(wait);
        if self.is_checked {
            check::enter(self.block.start + self.index);
        }
        answer
    }

    /// The `word` of lane `from`, or this one's own if that lane is missing.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle(&self, wait: Wait, word: u32, from: u32) -> u32 {
        let (mailbox, lane) = self.mailbox();
        mailbox.sent_words.as_array_of_cells()[lane].set(word);
        let lanes = self.wait(wait);
        if from < 32 && lanes >> from & 1 != 0 {
            mailbox.received_words.as_array_of_cells()[from as usize].get()
        } else {
            word
        }
    }

    /// The switch must be inlined into the kernel: the processor mispredicts each return from a
    /// function that was entered before a switch, which costs more than the switch itself.
    #[inline(always)]
    pub(super) fn pause(&self, wait: Wait) -> u32 {
        self.has_waited.set(true);
        self.batch.yielder.suspend(Pause { wait, thread: self.index as u32 });
        self.batch.turn.answer.get()
    }

    /// The mailbox of this thread's warp, and its lane.
    #[inline(always)]
    pub(super) fn mailbox(&self) -> (&Mailbox, usize) {
        // SAFETY: the block has one for each warp, and they outlive the fibers.
        (unsafe { &*self.block.mailboxes.add(self.index / 32) }, self.index % 32)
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
        let blame = Blame(&self.batch.turn.culprit, self.index);
        let mut frame = Frame::new(Context(core::ptr::from_ref(self).cast()));
        body(words, &mut frame);
        frame.leave();
        core::mem::forget(blame);
        !self.has_waited.get()
    }
}

/// The launch's arguments, for an entry point that does the whole launch itself.
pub fn words<'a>(batch: &Batch<'a>) -> &'a [Word] {
    batch.grid.words
}

/// Calls `body` for each thread that this fiber is given, until the launch ends.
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
    run_blocks(batch, words.as_ptr(), &body);
}

/// The words that fit beside the header in 4096 bytes of parameters.
pub const MOST_WORDS: usize = (4096 - size_of::<crate::abi::Header>()) / 8;

/// As [`run`], for generic code, in which `count` cannot be an array's length.
///
/// # Safety
/// As for [`run`].
#[inline(always)]
pub unsafe fn run_counted(
    batch: &Batch<'_>,
    count: usize,
    body: impl Fn(*const Word, &mut Frame<'_>),
) {
    let mut words = [Word::uninit(); MOST_WORDS];
    words[..count].copy_from_slice(batch.grid.words);
    run_blocks(batch, words.as_ptr(), &body);
}

#[inline(always)]
fn run_blocks(batch: &Batch<'_>, words: *const Word, body: &impl Fn(*const Word, &mut Frame<'_>)) {
    while let Some(block) = batch.turn.block.get() {
        run_threads(batch, block, words, body);
        // Staying here spares the next block a new fiber, and the mispredicted returns from this one.
        batch.yielder.suspend(Pause::ended(batch.grid.block_size()));
    }
}

/// Runs the block's threads from the turn's first on, up to one that has had to wait.
#[inline(always)]
fn run_threads(
    batch: &Batch<'_>,
    block: Block,
    words: *const Word,
    body: &impl Fn(*const Word, &mut Frame<'_>),
) {
    let is_checked = batch.grid.check;
    let size = block.threads.iter().product::<u32>() as usize;
    let threads = batch.turn.first.get()..size;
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
        for index in threads {
            if !local(index, [index as u32, 0, 0], true, false).call(words, body) {
                return;
            }
        }
    } else {
        for index in threads {
            if is_checked {
                check::enter(block.start + index);
            }
            if !local(index, unflatten(index, block.threads), false, is_checked).call(words, body) {
                return;
            }
        }
    }
}
