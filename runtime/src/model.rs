//! Model checks of the code that hands memory and failures between threads.
//!
//! Each scenario runs the real runtime on the CPU back end, whose stream threads stand for the
//! device, while shuttle decides at every lock and atomic which thread goes on. A deadlock fails
//! the check too. Shuttle treats all atomics as sequentially consistent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::mpsc;
use shuttle::{Config, MaxSteps, Runner, thread};

use crate::backend::cpu::Cpu;
use crate::helpers::Helpers;
use crate::order::Wait;
use crate::{Completion, Device, DeviceBuffer, ErrorKind, Queue, Result, Stream};

const SEED: u64 = 1;

/// Tells whether all that it read was right.
type Scenario = fn(&Device) -> Result<bool>;

/// In how many schedules the scenario goes wrong, of `count` from each of two schedulers.
fn wrong_schedules(scenario: Scenario, omitted_wait: Option<Wait>, count: usize) -> usize {
    let wrong = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&wrong);
    let run = move || {
        let device = Device::new(Box::new(Cpu::new(false))).unwrap();
        device.order().ledger().planted.omitted_wait = omitted_wait;
        let is_right = scenario(&device).unwrap();
        counter.fetch_add(usize::from(!is_right), Relaxed);
    };
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    config.silence_warnings = true;
    config.max_steps = MaxSteps::FailAfter(20_000);
    Runner::new(RandomScheduler::new_from_seed(SEED, count), config.clone()).run(run.clone());
    // This one finds the faults that need one thread to be held up for long.
    Runner::new(PctScheduler::new_from_seed(SEED, 3, count), config).run(run);
    wrong.load(Relaxed)
}

/// No schedule goes wrong, and yet some do without any one of the waits that it `needs`.
fn check(scenario: Scenario, count: usize, needs: &[Wait]) {
    assert_eq!(wrong_schedules(scenario, None, count), 0);
    for &wait in needs {
        assert!(wrong_schedules(scenario, Some(wait), count / 4) > 0, "{wait:?} is not missed");
    }
}

fn copy_of(stream: &Stream, source: &DeviceBuffer<u32>) -> Result<DeviceBuffer<u32>> {
    let mut copy = stream.scratch(source.len())?;
    stream.copy(source, &mut copy)?;
    Ok(copy)
}

/// Queues work that fails, and poisons `output`.
fn fail<'h>(queue: &impl Queue<'h>, output: &mut DeviceBuffer<u32>) -> Result<Completion<'h>> {
    let graph = queue.record(|r| r.fill(output, 1).map(drop))?;
    let token = queue.device().cancel_token()?;
    token.cancel();
    graph.replay(queue.route().cancelled_by(token.flag()).enter()).map(Completion::new)
}

/// Acts as a leak of the guard. A real one would keep the device's threads, which a model must end.
fn end_borrow(guard: Completion<'_>) -> Completion<'static> {
    // SAFETY: a guard of pinned memory never touches that memory, and holds nothing else.
    unsafe { std::mem::transmute(guard) }
}

fn is_cancelled<T>(outcome: Result<T>) -> bool {
    outcome.is_err_and(|error| error.kind() == ErrorKind::Cancelled)
}

#[test]
fn threads_read_and_write_a_buffer_on_shared_streams() {
    let scenario: Scenario = |device| {
        let [a, b] = [device.stream()?, device.stream()?];
        let mut x = a.scratch(4)?;
        a.fill(&mut x, 1)?;
        b.fill(&mut x, 2)?;
        let copies = thread::scope(|threads| {
            let readers = [&a, &b].map(|stream| threads.spawn(|| copy_of(stream, &x)));
            readers.map(|reader| reader.join().unwrap())
        });
        b.fill(&mut x, 3)?;
        let [first, second] = copies;
        Ok([first?.to_vec()?, second?.to_vec()?, x.to_vec()?] == [[2; 4], [2; 4], [3; 4]])
    };
    check(scenario, 400, &[Wait::ReadAfterWrite, Wait::WriteAfterRead, Wait::WriteAfterWrite]);
}

#[test]
fn pinned_memory_changes_threads_under_leaked_copies() {
    let scenario: Scenario = |device| {
        let stream = device.stream()?;
        let mut x = stream.scratch(4)?;
        let mut pinned = device.pinned_from(&[1u32; 4])?;
        let _guard = end_borrow(stream.upload(&pinned, &mut x)?);
        thread::scope(|threads| drop(threads.spawn(|| pinned.fill(2))));
        let _guard = end_borrow(stream.download(&x, &mut pinned)?);
        Ok(thread::scope(|threads| {
            let reader = threads.spawn(|| pinned[..] == [1; 4]);
            (pinned[..] == [1; 4]) & reader.join().unwrap()
        }))
    };
    check(scenario, 400, &[Wait::PinnedRead, Wait::PinnedWrite]);
}

#[test]
fn released_memory_goes_to_another_thread() {
    let scenario: Scenario = |device| {
        let [a, b] = [device.stream()?, device.stream()?];
        let [mut x, mut copied, mut uploaded] = [a.scratch(4)?, a.scratch(4)?, a.scratch(4)?];
        a.fill(&mut x, 1u32)?.wait()?;
        let pinned = device.pinned_from(&[1u32; 4])?;
        let take_over = || -> Result<()> {
            drop(device.pinned_from(&[2u32; 4])?);
            b.fill(&mut b.scratch(4)?, 2u32)?.wait()
        };
        thread::scope(|threads| {
            let next_owner = threads.spawn(|| (0..2).try_for_each(|_| take_over()));
            a.upload(pinned, &mut uploaded)?;
            a.copy(&x, &mut copied)?;
            drop(x);
            next_owner.join().unwrap()
        })?;
        Ok([copied.to_vec()?, uploaded.to_vec()?] == [[1; 4]; 2])
    };
    check(scenario, 400, &[Wait::Reuse, Wait::PinnedReuse]);
}

#[test]
fn background_copies_end_before_their_memory_is_handed_back() {
    const LEN: usize = (1 << 18) + 1;
    let scenario: Scenario = |device| {
        let stream = device.stream()?;
        let mut x = stream.scratch(LEN)?;
        let mut source = vec![1u32; LEN];
        stream.scope(|s| s.upload(&source, &mut x).map(drop))?;
        source[0] = 2;
        let back = stream.download(&x, source)?.wait()?;
        let is_right = back[0] == 1;
        // Without a wait, the copy may still be to come.
        device.order().ledger().planted.omitted_wait = None;
        device.synchronize().map(|()| is_right)
    };
    check(scenario, 80, &[Wait::Scope, Wait::BackgroundCopy, Wait::Delivery]);
}

#[test]
fn a_failure_reaches_its_readers_whoever_else_waits() {
    let scenario: Scenario = |device| {
        let stream = device.stream()?;
        let [mut x, mut y] = [stream.scratch(4)?, stream.scratch(4)?];
        thread::scope(|threads| {
            threads.spawn(|| [stream.synchronize(), device.synchronize()]);
            let waited = fail(&stream, &mut x)?.wait();
            let scoped = stream.scope(|s| fail(s, &mut y).map(drop));
            Ok(is_cancelled(waited) && is_cancelled(scoped) && is_cancelled(stream.to_vec(&x)))
        })
    };
    check(scenario, 400, &[Wait::Completion]);
}

#[test]
fn scopes_that_share_a_stream_get_their_own_failures() {
    let scenario: Scenario = |device| {
        let stream = device.stream()?;
        let [mut x, mut y] = [stream.scratch(4)?, stream.scratch(4)?];
        thread::scope(|threads| {
            let healthy = threads.spawn(|| stream.scope(|s| s.fill(&mut y, 1u32).map(drop)));
            let failed = stream.scope(|s| fail(s, &mut x).map(drop));
            Ok(healthy.join().unwrap().is_ok() && is_cancelled(failed))
        })
    };
    check(scenario, 400, &[Wait::Scope]);
}

#[test]
fn an_unseen_failure_is_reported_once_though_its_stream_is_dropped() {
    let scenario: Scenario = |device| {
        let stream = device.stream()?;
        fail(&stream, &mut stream.scratch(4)?)?;
        let reports = thread::scope(|threads| {
            threads.spawn(move || drop(stream));
            let newcomer = threads.spawn(|| device.stream()?.synchronize());
            let waiter = threads.spawn(|| device.synchronize());
            let own = device.synchronize();
            newcomer.join().unwrap().map(|()| [own, waiter.join().unwrap()])
        })?;
        Ok(reports.iter().filter(|report| report.is_err()).count() == 1)
    };
    check(scenario, 400, &[Wait::Device]);
}

#[test]
fn the_watcher_wakes_every_future_and_callback() {
    let scenario: Scenario = |device| {
        let stream = device.stream()?;
        let mut x = stream.scratch(4)?;
        stream.fill(&mut x, 1u32)?;
        let (sender, receiver) = mpsc::channel();
        stream.read_vec(&x)?.on_done(move |values| sender.send(values).unwrap());
        let awaited = shuttle::future::block_on(stream.read_vec(&x)?)?;
        let failed = shuttle::future::block_on(fail(&stream, &mut x)?);
        Ok(awaited == [1; 4] && receiver.recv().unwrap()? == [1; 4] && is_cancelled(failed))
    };
    check(scenario, 400, &[]);
}

#[test]
fn no_helper_has_a_job_after_its_caller_has_returned() {
    let scenario: Scenario = |_| {
        let helpers: &Helpers = Box::leak(Box::new(Helpers::new()));
        let call = move || {
            let [started, ended] = [0, 0].map(AtomicUsize::new);
            helpers.share(2, &|| {
                started.fetch_add(1, Relaxed);
                thread::yield_now();
                ended.fetch_add(1, Relaxed);
            });
            let at_return = ended.load(Relaxed);
            thread::yield_now();
            (1..=3).contains(&at_return) && started.load(Relaxed) == at_return
        };
        let other = thread::spawn(call);
        let is_right = call() & other.join().unwrap();
        helpers.close();
        Ok(is_right)
    };
    check(scenario, 1000, &[]);
}
