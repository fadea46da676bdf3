//! Threads that lend a hand with copies and with the CPU's launches.
//!
//! The caller always works itself, and waits only for helpers that have really joined it. With a
//! work-stealing pool it would wait for queued jobs too, and so for whatever a stalled stream has
//! blocked the pool with.

use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crate::patience::SELFISH;
use crate::sync::modelled::atomic::AtomicUsize;
use crate::sync::modelled::{Condvar, Mutex, lock, thread, wait_while};
use crate::unwind::{self, Payload};

/// Waking a thread takes about this long, so one that has just worked stays awake for as long. The
/// model checker has no clock, so unit tests use zero.
const SPIN: Duration = Duration::from_micros(if cfg!(test) { 0 } else { 100 });

/// How long helpers stay awake for a wait of their caller's.
const SPIN_DURING_WAIT: Duration = Duration::from_micros(500);

struct Job<'a> {
    work: &'a (dyn Fn() + Sync),
    at_work: AtomicUsize,
    /// A panic of the work, which the caller takes over.
    panic: Mutex<Option<Payload>>,
}

impl<'a> Job<'a> {
    fn new(work: &'a (dyn Fn() + Sync)) -> Self {
        Self { work, at_work: AtomicUsize::new(0), panic: Mutex::new(None) }
    }

    /// It never unwinds.
    fn run(&self) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(self.work)) {
            let replaced = lock(&self.panic).replace(payload);
            replaced.into_iter().for_each(unwind::discard);
        }
    }
}

struct Board {
    /// Each job, and how many more helpers it can use.
    offers: Vec<(&'static Job<'static>, usize)>,
    started: usize,
    asleep: usize,
    /// The helpers are to end, which the model checker needs.
    is_closed: bool,
}

pub struct Helpers {
    board: Mutex<Board>,
    /// The length of `offers`, for those who spin.
    offers: AtomicUsize,
    posted: Condvar,
    finished: Condvar,
}

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

fn spin_while(limit: Duration, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while condition() && start.elapsed() < limit {
        // A thread that is woken may be given its waker's core. Each would then spin to its limit,
        // waiting for the other.
        match start.elapsed() < SELFISH {
            true => std::hint::spin_loop(),
            false => std::thread::yield_now(),
        }
    }
}

static HELPERS: Helpers = Helpers::new();

/// Calls `work` here, and at the same time on up to `copies - 1` idle helpers. A panic in any of
/// the calls is resumed here, once all have ended.
pub fn fan_out(copies: usize, work: &(dyn Fn() + Sync)) {
    match copies.min(cores()).saturating_sub(1) {
        0 => work(),
        wanted => HELPERS.share(wanted, work),
    }
}

/// Calls `wait`, and meanwhile wakes the helpers for a `fan_out` of so many copies that follows it.
pub fn waking<R>(copies: usize, wait: impl FnOnce() -> R) -> R {
    let is_over = AtomicBool::new(false);
    let stay_awake = || {
        spin_while(SPIN_DURING_WAIT, || {
            // The caller may need this core, to poll.
            std::thread::yield_now();
            !is_over.load(Relaxed)
        })
    };
    match copies.min(cores()).saturating_sub(1) {
        0 => wait(),
        wanted => HELPERS.offer(wanted, &Job::new(&stay_awake), || {
            let result = wait();
            is_over.store(true, Relaxed);
            result
        }),
    }
}

/// Takes a job off the board, and waits for every helper that took it.
struct Withdraw(&'static Helpers, &'static Job<'static>);

impl Drop for Withdraw {
    fn drop(&mut self) {
        let Self(helpers, job) = *self;
        let mut board = lock(&helpers.board);
        board.offers.retain(|&(offered, _)| !std::ptr::eq(offered, job));
        helpers.offers.store(board.offers.len(), Relaxed);
        drop(board);
        let is_in_use = || job.at_work.load(Acquire) > 0;
        spin_while(SPIN, is_in_use);
        drop(wait_while(&helpers.finished, lock(&helpers.board), |_| is_in_use()));
    }
}

impl Helpers {
    pub const fn new() -> Self {
        let board = Board { offers: Vec::new(), started: 0, asleep: 0, is_closed: false };
        Self {
            board: Mutex::new(board),
            offers: AtomicUsize::new(0),
            posted: Condvar::new(),
            finished: Condvar::new(),
        }
    }

    /// Calls `work` here, and on up to `wanted` helpers.
    pub fn share(&'static self, wanted: usize, work: &(dyn Fn() + Sync)) {
        let job = Job::new(work);
        self.offer(wanted, &job, || job.run());
        let panicked = lock(&job.panic).take();
        if let Some(payload) = panicked {
            panic::resume_unwind(payload);
        }
    }

    /// Helpers may take the job while `meanwhile` runs.
    fn offer<R>(&'static self, wanted: usize, job: &Job<'_>, meanwhile: impl FnOnce() -> R) -> R {
        // SAFETY: no helper has the job once the guard has been dropped, which is before the job is.
        let erased = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(job) };
        let _guard = Withdraw(self, erased);
        self.post(erased, wanted);
        meanwhile()
    }

    fn post(&'static self, job: &'static Job<'static>, wanted: usize) {
        let mut board = lock(&self.board);
        board.offers.push((job, wanted));
        self.offers.store(board.offers.len(), Relaxed);
        let start = || thread::Builder::new().name("warplend-helper".into()).spawn(|| self.help());
        while board.started < wanted && start().is_ok() {
            board.started += 1;
        }
        let asleep = board.asleep;
        drop(board);
        // A helper that wakes passes the call on, so the caller pays for one.
        match asleep {
            0 => {}
            _ if wanted >= 8 => self.posted.notify_all(),
            _ => self.posted.notify_one(),
        }
    }

    fn help(&self) {
        loop {
            spin_while(SPIN, || self.offers.load(Relaxed) == 0);
            let mut board = lock(&self.board);
            board.asleep += 1;
            board = wait_while(&self.posted, board, |it| it.offers.is_empty() && !it.is_closed);
            board.asleep -= 1;
            let Some((job, wanted)) = board.offers.first_mut() else { return };
            let job = *job;
            *wanted -= 1;
            board.offers.retain(|&(_, wanted)| wanted > 0);
            self.offers.store(board.offers.len(), Relaxed);
            job.at_work.fetch_add(1, Relaxed);
            let wakes_another = !board.offers.is_empty() && board.asleep > 0;
            drop(board);
            if wakes_another {
                self.posted.notify_one();
            }
            job.run();
            // The caller takes the lock before it frees the job.
            let board = lock(&self.board);
            let was_last = job.at_work.fetch_sub(1, Release) == 1;
            drop(board);
            if was_last {
                self.finished.notify_all();
            }
        }
    }

    #[cfg(test)]
    pub fn close(&self) {
        lock(&self.board).is_closed = true;
        self.posted.notify_all();
    }
}
