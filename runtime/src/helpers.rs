//! Threads that lend a hand with copies and with the CPU's launches.
//!
//! The caller always works itself, and waits only for helpers that have really joined it. With a
//! work-stealing pool it would wait for queued jobs too, and so for whatever a stalled stream has
//! blocked the pool with.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Condvar, LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::sync::{lock, wait_while};
use crate::unwind::{self, Payload};

/// Waking a thread takes about this long, so one that has just worked stays awake for as long.
const SPIN: Duration = Duration::from_micros(100);

struct Job<'a> {
    work: &'a (dyn Fn() + Sync),
    at_work: AtomicUsize,
    /// A panic of the work, which the caller takes over.
    panic: Mutex<Option<Payload>>,
}

impl Job<'_> {
    fn note_panic(&self, payload: Payload) {
        let replaced = lock(&self.panic).replace(payload);
        replaced.into_iter().for_each(unwind::discard);
    }
}

struct Board {
    /// Each job, and how many more helpers it can use.
    offers: Vec<(&'static Job<'static>, usize)>,
    started: usize,
    asleep: usize,
}

static BOARD: Mutex<Board> = Mutex::new(Board { offers: Vec::new(), started: 0, asleep: 0 });
/// The length of `offers`, for those who spin.
static OFFERS: AtomicUsize = AtomicUsize::new(0);
static POSTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

fn spin_while(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while condition() && start.elapsed() < SPIN {
        std::hint::spin_loop();
    }
}

/// Calls `work` here, and at the same time on up to `copies - 1` idle helpers. A panic in any of
/// the calls is resumed here, once all have ended.
pub fn fan_out(copies: usize, work: &(dyn Fn() + Sync)) {
    struct Withdraw(&'static Job<'static>);
    impl Drop for Withdraw {
        fn drop(&mut self) {
            let mut board = lock(&BOARD);
            board.offers.retain(|&(job, _)| !std::ptr::eq(job, self.0));
            OFFERS.store(board.offers.len(), Relaxed);
            drop(board);
            spin_while(|| self.0.at_work.load(Acquire) > 0);
            drop(wait_while(&FINISHED, lock(&BOARD), |_| self.0.at_work.load(Acquire) > 0));
        }
    }

    let wanted = copies.min(cores()).saturating_sub(1);
    if wanted == 0 {
        return work();
    }
    let job = Job { work, at_work: AtomicUsize::new(0), panic: Mutex::new(None) };
    // SAFETY: the guard's drop takes the job off the board and waits for every helper that took it.
    let posted = Withdraw(unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(&job) });
    let mut board = lock(&BOARD);
    board.offers.push((posted.0, wanted));
    OFFERS.store(board.offers.len(), Relaxed);
    while board.started < wanted
        && thread::Builder::new().name("warplend-helper".into()).spawn(help).is_ok()
    {
        board.started += 1;
    }
    let asleep = board.asleep;
    drop(board);
    // A helper that wakes passes the call on, so the caller pays for one.
    match asleep {
        0 => {}
        _ if wanted >= 8 => POSTED.notify_all(),
        _ => POSTED.notify_one(),
    }
    let own = panic::catch_unwind(AssertUnwindSafe(work));
    drop(posted);
    if let Err(payload) = own {
        job.note_panic(payload);
    }
    if let Some(payload) = lock(&job.panic).take() {
        panic::resume_unwind(payload);
    }
}

fn help() {
    loop {
        spin_while(|| OFFERS.load(Relaxed) == 0);
        let mut board = lock(&BOARD);
        board.asleep += 1;
        board = wait_while(&POSTED, board, |board| board.offers.is_empty());
        board.asleep -= 1;
        let job = board.offers[0].0;
        board.offers[0].1 -= 1;
        board.offers.retain(|&(_, wanted)| wanted > 0);
        OFFERS.store(board.offers.len(), Relaxed);
        job.at_work.fetch_add(1, Relaxed);
        let wakes_another = !board.offers.is_empty() && board.asleep > 0;
        drop(board);
        if wakes_another {
            POSTED.notify_one();
        }
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(job.work)) {
            job.note_panic(payload);
        }
        // The caller takes the lock before it frees the job.
        let board = lock(&BOARD);
        let was_last = job.at_work.fetch_sub(1, Release) == 1;
        drop(board);
        if was_last {
            FINISHED.notify_all();
        }
    }
}
