//! A stream of the CPU back end.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::Failures;
use super::steps::Machine;
use super::workers::Workers;
use crate::backend::{Address, Program, Step, Ticket};
use crate::error::{Error, ErrorKind};
use crate::sync::modelled::{Condvar, Mutex, MutexGuard, lock, wait_briefly_while, wait_while};
use crate::unwind;

/// Under `WARPLEND_CHECK`, half of all jobs are put off until someone needs them, or for this long.
const LONGEST_DELAY: Duration = Duration::from_millis(2);

/// A thread that waits runs the queue's jobs itself, and those may wait for other queues. This bounds
/// the stack that it takes.
const DEEPEST_HELP: usize = 8;

/// After a backlog, a queue keeps room for so many jobs, so that launches do not allocate.
const BURST: usize = 256;

#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
pub enum Job {
    /// A step, with the address of its cancellation flag and its ticket.
    Step(Step, Option<Address>, Option<Ticket>),
    Replay(Arc<Program>, Option<Address>, Option<Ticket>),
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
    /// The workers have the queue, or will once the point that it waits for has been reached.
    is_served: bool,
    /// The queues that go on once so many jobs are done.
    dependents: BTreeMap<u64, Vec<Arc<Queue>>>,
}

impl Jobs {
    /// What the next job waits for.
    fn awaited(&self) -> Option<Point> {
        match self.pending.front() {
            Some(Job::Wait(point)) => Some(point.clone()),
            _ => None,
        }
    }
}

pub struct Queue {
    jobs: Mutex<Jobs>,
    changed: Condvar,
    is_checked: bool,
    /// The threads that run the jobs. An inline queue has none, and runs in whoever waits for it.
    workers: Option<Arc<Workers>>,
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
    pub fn new(is_checked: bool, workers: Option<Arc<Workers>>, failures: Failures) -> Arc<Self> {
        let (jobs, changed) = Default::default();
        Arc::new(Self { jobs, changed, is_checked, workers, failures })
    }

    fn is_inline(&self) -> bool {
        self.workers.is_none()
    }

    pub fn push(self: &Arc<Self>, job: Job) {
        let mut jobs = lock(&self.jobs);
        jobs.pending.push_back(job);
        jobs.pushed += 1;
        self.call_for_service(jobs);
    }

    pub fn end(self: &Arc<Self>, is_timed: bool) -> Point {
        let time = is_timed.then(Arc::<OnceLock<Instant>>::default);
        if let Some(time) = time.clone() {
            self.push(Job::Host(Box::new(move || _ = time.set(Instant::now()))));
        }
        Point { queue: Arc::clone(self), count: lock(&self.jobs).pushed, time }
    }

    /// Sees to it that pending jobs will run.
    fn call_for_service(self: &Arc<Self>, mut jobs: MutexGuard<'_, Jobs>) {
        if jobs.is_served || jobs.is_running || jobs.pending.is_empty() || self.is_inline() {
            return;
        }
        jobs.is_served = true;
        let awaited = jobs.awaited();
        drop(jobs);
        if !awaited.is_some_and(|point| point.keeps(self)) {
            self.post();
        }
    }

    fn post(self: &Arc<Self>) {
        self.workers.iter().for_each(|workers| workers.post(Arc::clone(self)));
    }

    /// Runs jobs until there are none, the next must wait, or a thread that waits has taken over.
    pub fn serve(self: &Arc<Self>) {
        let mut jobs = lock(&self.jobs);
        let chance = RandomState::new();
        while !jobs.is_running && !jobs.pending.is_empty() {
            if let Some(point) = jobs.awaited() {
                let done = jobs.done;
                drop(jobs);
                if point.keeps(self) {
                    return;
                }
                jobs = lock(&self.jobs);
                if jobs.is_running || jobs.done != done {
                    continue;
                }
            }
            if self.is_checked && chance.hash_one(jobs.done) & 1 == 0 {
                jobs = wait_briefly_while(&self.changed, jobs, LONGEST_DELAY, |it| {
                    it.wanted <= it.done
                });
            }
            jobs = self.run_next(jobs, 0);
        }
        jobs.is_served = false;
    }

    /// `depth` counts the waits that this thread is inside of. A worker has none.
    fn run_next<'a>(
        &'a self,
        mut jobs: MutexGuard<'a, Jobs>,
        depth: usize,
    ) -> MutexGuard<'a, Jobs> {
        let Some(job) = jobs.pending.pop_front() else { return jobs };
        jobs.is_running = true;
        drop(jobs);
        let run = |steps: &[Step], token, ticket: Option<Ticket>| {
            let machine =
                Machine { is_checked: self.is_checked, is_serial: self.is_inline(), token };
            // This may be any thread that waits, and the queue must go on, so nothing may unwind.
            // SAFETY: `Backend::submit` was promised all that the steps name.
            let ran = unwind::contain(|| unsafe { machine.run(steps) });
            if let Err(error) = ran.unwrap_or_else(|message| Err(escaped_panic(&message))) {
                lock(&self.failures).extend(ticket.map(|ticket| (ticket.0, error)));
            }
        };
        match job {
            Job::Step(step, token, ticket) => run(&[step], token, ticket),
            Job::Replay(program, token, ticket) => run(&program.steps, token, ticket),
            Job::Host(function) => function(),
            Job::Wait(point) => point.wait_within(depth),
        }
        let mut jobs = lock(&self.jobs);
        jobs.is_running = false;
        jobs.done += 1;
        if jobs.wanted >= jobs.done {
            self.changed.notify_all();
        }
        let done = jobs.done;
        jobs.dependents.remove(&done).iter().flatten().for_each(Queue::post);
        if jobs.pending.is_empty() && jobs.pending.capacity() > 2 * BURST {
            jobs.pending.shrink_to(BURST);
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

    /// Tells whether `queue` must wait for this point. If so, it is posted once the point is
    /// reached.
    fn keeps(&self, queue: &Arc<Queue>) -> bool {
        let mut jobs = lock(&self.queue.jobs);
        // An inline queue goes on only while someone waits for it.
        let keeps = jobs.done < self.count && !self.queue.is_inline();
        if keeps {
            jobs.dependents.entry(self.count).or_default().push(Arc::clone(queue));
        }
        keeps
    }

    fn wait_within(&self, depth: usize) {
        let queue = &self.queue;
        let may_help = queue.is_inline() || !queue.is_checked && depth < DEEPEST_HELP;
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
                jobs.done < self.count && (jobs.is_running || !queue.is_inline())
            });
        }
        queue.call_for_service(jobs);
    }
}
