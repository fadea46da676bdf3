//! Runs a launch on the CPU.
//!
//! The threads of a block run as one plain loop on one fiber. When a thread has to wait, it keeps
//! that fiber, and the rest of the loop moves to another. So a kernel pays for fibers only if it
//! cooperates. A wait is one switch to the scheduler, which keeps its books by the warp.

mod batch;
pub(crate) mod check;
mod collectives;
mod fibers;
mod meetings;
mod mismatch;
mod panics;
mod scheduler;
mod stacks;
mod wait;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use crate::abi::{Panic, Word};
use scheduler::{Scheduler, with_scheduler};

pub(crate) use batch::Local;
pub use batch::{Batch, MOST_WORDS, run, run_counted, words};
pub use stacks::Staggered;
pub(crate) use wait::Wait;

/// A block's memory holds the scratch area of its collectives, and from here on its shared memory.
pub(crate) const SHARED_START: usize = crate::block::SCRATCH_BYTES.next_multiple_of(128);

pub type Entry = unsafe fn(&Batch<'_>);

/// A launch.
pub struct Grid<'a> {
    pub entry: Entry,
    pub words: &'a [Word],
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: usize,
    /// This many leading threads own exactly one element of every `Disjoint`. Zero is always right.
    pub owners_of_one: usize,
    pub cooperative: bool,
    pub stack_bytes: usize,
    pub check: bool,
    pub token: Option<&'a AtomicU32>,
}

impl Grid<'_> {
    #[inline(always)]
    fn block_size(&self) -> usize {
        self.threads.iter().product::<u32>() as usize
    }

    fn warps_per_block(&self) -> usize {
        self.block_size().div_ceil(32)
    }
}

/// A pool of threads.
pub trait Workers {
    /// Calls `job` on up to `copies` threads at once, and at least once.
    fn run(&self, copies: usize, job: &(dyn Fn() + Sync));
}

pub enum Failure {
    Panic(Panic),
    /// A finding of the checker.
    Check(String),
    /// A thread polled the token and found it cancelled.
    Cancelled,
    Resources(String),
}

impl Failure {
    fn describe(&self) -> String {
        match self {
            Self::Panic(Panic { file, line, column, message, .. }) => {
                format!("a kernel panicked at {file}:{line}:{column}: {message}")
            }
            Self::Check(text) | Self::Resources(text) => text.clone(),
            Self::Cancelled => "a launch has failed".to_owned(),
        }
    }
}

/// What the workers of one launch share.
#[derive(Default)]
struct Progress {
    next_block: AtomicUsize,
    failure: OnceLock<Failure>,
    was_interrupted: AtomicBool,
    /// How often destructors have called `spin` during a panic.
    spins_in_panic: AtomicU32,
    /// As in the GPU's `LaunchState`.
    ticket: AtomicU64,
}

/// Runs a launch to its end.
///
/// # Safety
/// The words and the shared memory are what the entry point expects, and its buffers stay valid.
pub unsafe fn execute(grid: &Grid<'_>, workers: &dyn Workers) -> Result<(), Failure> {
    /// Fewer threads are not worth waking a pool for, unless each is a block with much to do.
    const SMALL: usize = 1024;
    let blocks: usize = grid.blocks.iter().map(|&side| side as usize).product();
    let threads = grid.block_size();
    let progress = Progress::default();
    let together = if grid.cooperative { blocks } else { 1 };
    let claim_blocks = |scheduler: &mut Scheduler<'_>| {
        // Claims are long enough to stream through memory, and short enough to balance the load.
        let claim = if grid.cooperative { blocks } else { (blocks / 256).clamp(1, 256) };
        loop {
            let first = progress.next_block.fetch_add(claim, Relaxed);
            for block in (first..blocks.min(first + claim)).step_by(together) {
                if progress.failure.get().is_some() {
                    return;
                }
                if let Err(failure) = scheduler.run(block..block + together) {
                    let _ = progress.failure.set(failure);
                }
            }
            if first + claim >= blocks {
                return;
            }
        }
    };
    let run_blocks = || {
        panics::install_hook();
        // SAFETY: the caller promises the launch.
        unsafe { with_scheduler(grid, &progress, together, claim_blocks) }
    };
    // Barriers take a panic on their thread for the kernel's. So a launch that a destructor makes
    // during a panic of the host's moves to a thread of its own.
    let job = || {
        if !std::thread::panicking() {
            return run_blocks();
        }
        std::thread::scope(|scope| {
            if let Err(error) = std::thread::Builder::new().spawn_scoped(scope, run_blocks) {
                let cause = format!("cannot start a thread for a launch during a panic: {error}");
                let _ = progress.failure.set(Failure::Resources(cause));
            }
        });
    };
    if grid.check || grid.cooperative || blocks == 1 || threads > 1 && blocks * threads < SMALL {
        job();
    } else {
        workers.run(blocks, &job);
    }
    match progress.failure.into_inner() {
        Some(failure) => Err(failure),
        None if progress.was_interrupted.into_inner() => Err(Failure::Cancelled),
        None => Ok(()),
    }
}

/// The coordinates of a flat index.
#[inline(always)]
fn unflatten(index: usize, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (width, height) = (width as usize, height as usize);
    if index < width {
        return [index as u32, 0, 0];
    }
    [index % width, index / width % height, index / width / height].map(|it| it as u32)
}

/// Names a thread in a message.
fn describe(grid_blocks: [u32; 3], threads: [u32; 3], block: usize, thread: usize) -> String {
    format!("thread {:?} of block {:?}", unflatten(thread, threads), unflatten(block, grid_blocks))
}
