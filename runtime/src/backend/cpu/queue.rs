//! A stream of the CPU back end.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::Failures;
use super::steps::Machine;
use crate::backend::{Address, Program, Step};
use crate::sync::modelled::{Condvar, Mutex, MutexGuard, lock, wait_while};
use crate::{Error, ErrorKind, unwind};

/// Under `WARPLEND_CHECK`, half of all jobs are put off until someone needs them, or for this long.
const DAWDLE: Duration = Duration::from_millis(2);

/// A thread that waits runs the queue's jobs itself, and those may wait for other queues. This bounds
/// the stack that it takes.
const DEEPEST_HELP: usize = 8;

#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
pub enum Job {
    /// With its token and its ticket.
    Step(Step, Option<Address>, usize),
    Replay(Arc<Program>, Option<Address>, usize),
    Host(Box<dyn FnOnce() + Send>),
    Wait(Point),
}

#[derive(Default)]
struct Jobs {
    pending: VecDeque<Job>,
    pushed: u64,
    done: u64,
    /// Someone waits until this many are done.
    wanted: u64,
    is_running: bool,
    is_closed: bool,
}

pub struct Queue {
    jobs: Mutex<Jobs>,
    changed: Condvar,
    is_checked: bool,
    is_inline: bool,
    failures: Failures,
}

/// A place in a queue.
#[derive(Clone)]
pub struct Point {
    queue: Arc<Queue>,
    count: u64,
    time: Option<Arc<OnceLock<Instant>>>,
}

impl Queue {
    pub fn new(is_checked: bool, is_inline: bool, failures: Failures) -> Arc<Self> {
        // Room for a burst, so that launches do not allocate.
        let jobs = Jobs {
            pending: VecDeque::with_capacity(if is_inline { 4 } else { 1024 }),
            ..Jobs::default()
        };
        Arc::new(Self {
            jobs: Mutex::new(jobs),
            changed: Condvar::new(),
            is_checked,
            is_inline,
            failures,
        })
    }

    pub fn push(&self, job: Job) {
        let mut jobs = lock(&self.jobs);
        jobs.pending.push_back(job);
        jobs.pushed += 1;
        if !jobs.is_running && !self.is_inline {
            self.changed.notify_all();
        }
    }

    pub fn end(self: &Arc<Self>, is_timed: bool) -> Point {
        let time = is_timed.then(Arc::<OnceLock<Instant>>::default);
        if let Some(time) = time.clone() {
            self.push(Job::Host(Box::new(move || _ = time.set(Instant::now()))));
        }
        Point { queue: Arc::clone(self), count: lock(&self.jobs).pushed, time }
    }

    pub fn close(&self) {
        lock(&self.jobs).is_closed = true;
        self.changed.notify_all();
    }

    /// The life of the queue's thread.
    pub fn serve(&self) {
        let (mut jobs, chance) = (lock(&self.jobs), RandomState::new());
        loop {
            jobs = wait_while(&self.changed, jobs, |jobs| {
                jobs.is_running || jobs.pending.is_empty() && !jobs.is_closed
            });
            if jobs.pending.is_empty() {
                return;
            }
            if self.is_checked && chance.hash_one(jobs.done) & 1 == 0 {
                let dawdled =
                    self.changed.wait_timeout_while(jobs, DAWDLE, |jobs| jobs.wanted <= jobs.done);
                jobs = dawdled.unwrap_or_else(PoisonError::into_inner).0;
            }
            jobs = self.run_next(jobs, 0);
        }
    }

    /// `depth` counts the waits that this thread is inside of. The queue's own thread has none.
    fn run_next<'a>(
        &'a self,
        mut jobs: MutexGuard<'a, Jobs>,
        depth: usize,
    ) -> MutexGuard<'a, Jobs> {
        let Some(job) = jobs.pending.pop_front() else { return jobs };
        jobs.is_running = true;
        drop(jobs);
        let run = |steps: &[Step], token, ticket| {
            let machine = Machine { is_checked: self.is_checked, is_serial: self.is_inline, token };
            // This may be any thread that waits, and the queue must go on, so nothing may unwind.
            // SAFETY: `Backend::submit` was promised all that the steps name.
            let ran = unwind::contain(|| unsafe { machine.run(steps) });
            if let Err(error) = ran.unwrap_or_else(|message| Err(escaped_panic(&message))) {
                lock(&self.failures).insert(ticket, error);
            }
        };
        match job {
            Job::Step(step, token, ticket) => run(&[step], token, ticket),
            Job::Replay(program, token, ticket) => run(&program.steps, token, ticket),
            Job::Host(function) => function(),
            Job::Wait(point) => point.wait_within(depth),
        }
        let mut jobs = lock(&self.jobs);
        (jobs.is_running, jobs.done) = (false, jobs.done + 1);
        if jobs.wanted >= jobs.done || !jobs.pending.is_empty() && depth > 0 {
            self.changed.notify_all();
        }
        jobs
    }
}

fn escaped_panic(message: &str) -> Error {
    let message = format!("a kernel panicked, and so did the `Drop` of its payload: {message}");
    Error::deferred(ErrorKind::KernelPanic, message)
}

impl Point {
    pub fn is_reached(&self) -> bool {
        lock(&self.queue.jobs).done >= self.count
    }

    pub fn time(&self) -> Option<Instant> {
        self.time.as_ref()?.get().copied()
    }

    pub fn wait(&self) {
        self.wait_within(0);
    }

    fn wait_within(&self, depth: usize) {
        let queue = &*self.queue;
        // An inline queue has no thread of its own.
        let may_help = queue.is_inline || !queue.is_checked && depth < DEEPEST_HELP;
        let mut jobs = lock(&queue.jobs);
        while jobs.done < self.count {
            // Doing the work here is quicker than waking a thread, and being woken by it.
            if !jobs.is_running && may_help {
                jobs = queue.run_next(jobs, depth + 1);
                continue;
            }
            jobs.wanted = jobs.wanted.max(self.count);
            if queue.is_checked {
                queue.changed.notify_all();
            }
            jobs = wait_while(&queue.changed, jobs, |jobs| {
                jobs.done < self.count && (jobs.is_running || !queue.is_inline)
            });
        }
    }
}
