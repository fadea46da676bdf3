//! What it costs to learn that work has ended.

use std::sync::{Arc, mpsc};
use std::task::{self, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use cudarc::driver::sys;
use warplend::prelude::*;

use crate::harness::clock::{process_time, thread_time, tick};
use crate::harness::{
    Benchmark, Comparison, Context, Group, Result, Timing, Unit, ensure, interleave, wall,
};
use crate::launches::Sums;

pub const GROUP: Group = Group {
    name: "waits",
    cuda: None,
    benchmarks: &[
        Benchmark::gpu("await", awaited),
        Benchmark::gpu("on_done", called_back),
        Benchmark::gpu("long_wait", long_wait),
    ],
};

/// After this long, a wake-up counts as lost.
pub const PATIENCE: Duration = Duration::from_secs(10);

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The plainest executor: it parks its thread until it is woken.
pub struct Executor(Waker);

impl Executor {
    pub fn for_this_thread() -> Self {
        Self(Arc::new(Unpark(thread::current())).into())
    }

    pub fn poll(&self, work: &mut Completion<'_>) -> Poll<warplend::Result<()>> {
        std::pin::Pin::new(work).poll(&mut task::Context::from_waker(&self.0))
    }

    pub fn block_on(&self, mut work: Completion<'_>) -> Result<()> {
        loop {
            if let Poll::Ready(outcome) = self.poll(&mut work) {
                return Ok(outcome?);
            }
            let parked = Instant::now();
            thread::park_timeout(PATIENCE);
            ensure!(parked.elapsed() < PATIENCE, "a future was never woken");
        }
    }
}

fn awaited(context: &Context) -> Result<Vec<Comparison>> {
    let executor = Executor::for_this_thread();
    against_wait(context, "launch and await", |work| {
        executor.block_on(work).map(|()| Instant::now())
    })
}

/// The callback is where its user goes on, so the time ends there.
fn called_back(context: &Context) -> Result<Vec<Comparison>> {
    let (sender, receiver) = mpsc::channel();
    against_wait(context, "from a launch to its callback", |work| {
        let sender = sender.clone();
        work.on_done(move |outcome| _ = sender.send(outcome.map(|()| Instant::now())));
        Ok(receiver.recv_timeout(PATIENCE)??)
    })
}

type Ending<'a> = &'a dyn Fn(Completion<'static>) -> Result<Instant>;

/// `ending` gives the moment at which it learned that the work had ended.
fn against_wait(
    context: &Context,
    case: &str,
    ending: impl Fn(Completion<'static>) -> Result<Instant>,
) -> Result<Vec<Comparison>> {
    const TRIPS: usize = 100;
    let median_trip = |(sums, launches): &mut (Sums, usize), ending: Ending<'_>| {
        let trip = |_| {
            let start = Instant::now();
            Ok(ending(sums.launch(&context.stream)?)? - start)
        };
        let mut trips = (0..TRIPS).map(trip).collect::<Result<Vec<_>>>()?;
        *launches += TRIPS;
        Ok(*trips.select_nth_unstable(TRIPS / 2).1)
    };
    let mut ours = (Sums::new(&context.stream)?, 0);
    let mut theirs = (Sums::new(&context.stream)?, 0);
    let wait = |work: Completion<'_>| Ok(work.wait().map(|()| Instant::now())?);
    let times = interleave(|| median_trip(&mut ours, &ending), || median_trip(&mut theirs, &wait))?;
    [ours, theirs].iter().try_for_each(|(sums, launches)| sums.check(*launches))?;
    Ok(vec![Comparison::new(case, Unit::Microseconds, times)])
}

fn scrambled(rounds: u32) -> u32 {
    let mut state = 1u32;
    for _ in 0..rounds {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    state
}

#[kernel(block = 1)]
fn scramble(t: Thread, rounds: u32, result: Disjoint<u32>) {
    for (_, result) in result.each(t) {
        *result = scrambled(rounds);
    }
}

/// The time on a core for each second of `wait`: that of its thread, and that of the process.
fn core_use(wait: impl FnOnce() -> Result<()>) -> Result<[Duration; 2]> {
    let before = [thread_time(), process_time()];
    let seconds = wall(wait)?.as_secs_f64();
    let used = [thread_time() - before[0], process_time() - before[1]];
    Ok(used.map(|time| time.max(tick()).div_f64(seconds)))
}

/// The process is measured too, since a thread could leave the spinning to another.
fn long_wait(context: &Context) -> Result<Vec<Comparison>> {
    const LENGTH: Duration = Duration::from_millis(200);
    const TRIAL_ROUNDS: u32 = 1 << 20;
    let stream = &context.stream;
    let mut result = stream.zeros::<u32>(1)?;
    let trial = context.time(1, || Ok(scramble(stream, 1, TRIAL_ROUNDS, &mut result)?))?;
    let rounds = (f64::from(TRIAL_ROUNDS) * LENGTH.div_duration_f64(trial)).min(2e8) as u32;
    // SAFETY: only waits for the stream.
    let raw_wait = |raw: *mut _, []: [u64; 0]| unsafe { sys::cuStreamSynchronize(raw as _) } as _;
    let mut samples = Vec::new();
    for _ in 0..5 {
        let work = scramble(stream, 1, rounds, &mut result)?;
        let ours = core_use(|| Ok(work.wait()?))?;
        scramble(stream, 1, rounds, &mut result)?;
        samples.push([ours, core_use(|| context.foreign([], raw_wait))?]);
        stream.synchronize()?;
    }
    ensure!(stream.to_vec(&result)? == [scrambled(rounds)], "the long kernel's result is wrong");
    let case = |(clock, name)| {
        let timing = |side: usize| Timing::of(samples.iter().map(|it| it[side][clock]).collect());
        Comparison::new(name, Unit::ShareOfCore, [timing(0), timing(1)])
    };
    Ok(["the waiting thread", "the whole process"].into_iter().enumerate().map(case).collect())
}
