//! Whether the host's cost grows faster than the work.
//!
//! "Ours" is the calling thread's time for each of `10 n` items, and "the baseline" that for each
//! of `n`. So a ratio of 1 is linear, and one of 0.1 is quadratic.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use warplend::prelude::*;
use warplend::{CancelToken, Graph, ViewMut};

use crate::harness::clock::{thread_time, tick};
use crate::harness::data::check_each;
use crate::harness::{Benchmark, Comparison, Context, Group, Result, Unit, ensure, interleave};
use crate::waits::{Executor, PATIENCE};

// A GPU's queue is too short for a long backlog, so the rows that need one use the CPU.
pub const GROUP: Group = Group {
    name: "growth",
    cuda: None,
    benchmarks: &[
        Benchmark::any("growth_record_chunks", |context| recording(context, Layout::Chunks)),
        Benchmark::any("growth_record_buffers", |context| recording(context, Layout::Buffers)),
        Benchmark::any("growth_replay_chunks", |context| replay(context, Layout::Chunks)),
        Benchmark::any("growth_replay_buffers", |context| replay(context, Layout::Buffers)),
        Benchmark::cpu("growth_uploads", |_| pending("uploads", ITEMS, uploads)),
        Benchmark::cpu("growth_view_writes", |_| pending("writes", ITEMS, view_writes)),
        Benchmark::cpu("growth_view_reads", |_| pending("reads", ITEMS, view_reads)),
        Benchmark::cpu("growth_view_streams", |_| pending("chunks", ITEMS / 2, view_handovers)),
        Benchmark::cpu("growth_view_windows", |_| pending("chunks", ITEMS / 2, view_windows)),
        Benchmark::cpu("growth_streams", |_| pending("streams", 300, new_streams)),
        Benchmark::cpu("growth_futures", |_| pending("futures", ITEMS, futures)),
        Benchmark::cpu("growth_callbacks", |_| pending("callbacks", ITEMS, callbacks)),
    ],
};

/// The smaller size.
const ITEMS: usize = 1000;
/// The elements of an item.
const LEN: usize = 32;

#[kernel(block = 32)]
fn bump(t: Thread, y: Disjoint<u32>) {
    y.each(t).for_each(|(_, y)| *y += 1);
}

#[kernel(block = 32)]
fn accumulate(t: Thread, x: &[u32], y: Disjoint<u32>) {
    y.each(t).for_each(|(i, y)| *y += x[i]);
}

/// Runs on the CPU until it is cancelled, or for at least 20 seconds.
#[kernel(block = 1)]
fn hold(t: Thread) {
    for _ in 0..20_000 {
        if t.is_cancelled() {
            return;
        }
        #[cfg(not(target_arch = "nvptx64"))]
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

/// Nothing that is timed here blocks, so the wall clock can stand in for one that is too coarse.
fn uses_wall_clock() -> bool {
    tick() > Duration::from_micros(100)
}

fn timed<T>(work: impl FnOnce() -> warplend::Result<T>) -> Result<(Duration, T)> {
    let start = Instant::now();
    let used = thread_time();
    let value = work()?;
    let [on_core, elapsed] = [thread_time() - used, start.elapsed()];
    Ok((if uses_wall_clock() { elapsed } else { on_core }, value))
}

fn compare(
    items: &str,
    n: usize,
    large: impl FnMut() -> Result<Duration>,
    small: impl FnMut() -> Result<Duration>,
) -> Result<Vec<Comparison>> {
    let [large, small] = interleave(large, small)?;
    let clock = if uses_wall_clock() { ", by the wall clock" } else { "" };
    let case = format!("each of {} {items}, and of {n}{clock}", 10 * n);
    Ok(vec![Comparison::new(case, Unit::Microseconds, [large.per(10 * n), small.per(n)])])
}

fn check_all(buffer: &DeviceBuffer<u32>, expected: usize) -> Result<()> {
    check_each("the counts", &buffer.to_vec()?, |_, value| value as usize == expected)
}

#[derive(Clone, Copy)]
enum Layout {
    Chunks,
    Buffers,
}

/// The memory of a graph, each of whose launches has a part to itself.
struct Parts(Vec<DeviceBuffer<u32>>);

impl Parts {
    fn new(stream: &Stream, layout: Layout, n: usize) -> Result<Self> {
        let buffers = match layout {
            Layout::Chunks => vec![stream.zeros(n * LEN)?],
            Layout::Buffers => (0..n).map(|_| stream.zeros(LEN)).collect::<Result<_, _>>()?,
        };
        stream.synchronize()?;
        Ok(Self(buffers))
    }

    fn record(&mut self, stream: &Stream) -> warplend::Result<Graph> {
        let mut parts = self.0.iter_mut().flat_map(|buffer| buffer.chunks_mut(LEN));
        stream.record(|r| parts.try_for_each(|mut part| bump(r, LEN, &mut part).map(drop)))
    }

    fn check(&self, replays: usize) -> Result<()> {
        self.0.iter().try_for_each(|buffer| check_all(buffer, replays))
    }
}

fn recording(context: &Context, layout: Layout) -> Result<Vec<Comparison>> {
    let stream = &context.stream;
    let sampler = |n| -> Result<_> {
        let mut parts = Parts::new(stream, layout, n)?;
        stream.replay(&parts.record(stream)?)?.wait()?;
        parts.check(1)?;
        Ok(move || {
            let (time, _graph) = timed(|| parts.record(stream))?;
            Ok(stream.synchronize().map(|()| time)?)
        })
    };
    compare("launches", ITEMS, sampler(10 * ITEMS)?, sampler(ITEMS)?)
}

fn replay(context: &Context, layout: Layout) -> Result<Vec<Comparison>> {
    let stream = &context.stream;
    let sampler = |n| -> Result<_> {
        let mut parts = Parts::new(stream, layout, n)?;
        let graph = parts.record(stream)?;
        (0..2).try_for_each(|_| stream.replay(&graph)?.wait())?;
        parts.check(2)?;
        Ok(move || {
            let (time, work) = timed(|| stream.replay(&graph))?;
            Ok(work.wait().map(|()| time)?)
        })
    };
    compare("launches", ITEMS, sampler(10 * ITEMS)?, sampler(ITEMS)?)
}

/// Cancels the stall, also after an error.
struct Release(CancelToken);

impl Drop for Release {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Times `queue` while `stream` is stalled, and then lets all of the device's work end.
fn behind_stall(stream: &Stream, queue: impl FnOnce() -> warplend::Result<()>) -> Result<Duration> {
    let device = stream.device();
    device.synchronize()?;
    let release = Release(device.cancel_token()?);
    let stall = hold(&stream.cancellable(&release.0), 1)?;
    let (time, ()) = timed(queue)?;
    ensure!(!stall.is_done(), "the stall ended before all work was queued");
    drop(release);
    ensure!(stall.wait().is_err(), "the stall was not cancelled");
    device.synchronize()?;
    Ok(time)
}

/// Each sample gets a device of its own, so that neither size finds what the other left behind.
fn pending(
    items: &str,
    n: usize,
    sample: fn(&Stream, usize) -> Result<Duration>,
) -> Result<Vec<Comparison>> {
    let afresh = |n| sample(&Device::cpu().separate()?.stream()?, n);
    compare(items, n, || afresh(10 * n), || afresh(n))
}

fn ones(stream: &Stream, len: usize) -> Result<DeviceBuffer<u32>> {
    let mut buffer = stream.scratch(len)?;
    stream.fill(&mut buffer, 1)?;
    Ok(buffer)
}

fn bump_chunks(stream: &Stream, buffer: &mut DeviceBuffer<u32>) -> warplend::Result<()> {
    let one = |mut chunk: ViewMut<'_, u32>| bump(stream, LEN, &mut chunk).map(drop);
    buffer.chunks_mut(LEN).try_for_each(one)
}

fn sum_chunks(
    stream: &Stream,
    buffer: &DeviceBuffer<u32>,
    sums: &mut DeviceBuffer<u32>,
) -> warplend::Result<()> {
    let mut chunks = (0..buffer.len()).step_by(LEN).map(|start| buffer.view(start..start + LEN));
    chunks.try_for_each(|chunk| accumulate(stream, LEN, chunk, &mut *sums).map(drop))
}

fn uploads(stream: &Stream, n: usize) -> Result<Duration> {
    let mut y = stream.zeros(LEN)?;
    let upload = |value| stream.upload(&[value as u32; LEN], &mut y).map(drop);
    let time = behind_stall(stream, || (1..=n).try_for_each(upload))?;
    check_all(&y, n).map(|()| time)
}

fn view_writes(stream: &Stream, n: usize) -> Result<Duration> {
    let mut y = stream.zeros(n * LEN)?;
    let time = behind_stall(stream, || bump_chunks(stream, &mut y))?;
    check_all(&y, 1).map(|()| time)
}

fn view_reads(stream: &Stream, n: usize) -> Result<Duration> {
    let x = ones(stream, n * LEN)?;
    let mut sums = stream.zeros(LEN)?;
    let time = behind_stall(stream, || sum_chunks(stream, &x, &mut sums))?;
    check_all(&sums, n).map(|()| time)
}

/// Each chunk is written by the stalled stream, read by a second, and written again by the first.
fn view_handovers(stream: &Stream, n: usize) -> Result<Duration> {
    let second = stream.device().stream()?;
    let mut y = stream.zeros(n * LEN)?;
    let mut sums = second.zeros(LEN)?;
    let time = behind_stall(stream, || {
        bump_chunks(stream, &mut y)?;
        sum_chunks(&second, &y, &mut sums)?;
        bump_chunks(stream, &mut y)
    })?;
    check_all(&y, 2)?;
    check_all(&sums, n).map(|()| time)
}

/// The stalled stream writes each chunk, and a second one reads as many windows over most of them.
fn view_windows(stream: &Stream, n: usize) -> Result<Duration> {
    let second = stream.device().stream()?;
    let mut y = stream.zeros(n * LEN)?;
    let mut sums = second.zeros(LEN)?;
    let time = behind_stall(stream, || {
        bump_chunks(stream, &mut y)?;
        (0..n).try_for_each(|start| accumulate(&second, LEN, y.view(start..), &mut sums).map(drop))
    })?;
    check_all(&sums, n).map(|()| time)
}

fn new_streams(stream: &Stream, n: usize) -> Result<Duration> {
    let shared = ones(stream, LEN)?;
    let mut outputs = Parts::new(stream, Layout::Buffers, n)?;
    let time = behind_stall(stream, || {
        let stall_ended = stream.event()?;
        outputs.0.iter_mut().try_for_each(|output| {
            let client = stream.device().stream()?;
            client.wait_for(&stall_ended)?;
            accumulate(&client, LEN, &shared, output).map(drop)
        })
    })?;
    outputs.check(1).map(|()| time)
}

fn futures(stream: &Stream, n: usize) -> Result<Duration> {
    let executor = Executor::for_this_thread();
    let mut y = stream.zeros(LEN)?;
    let mut polled = Vec::with_capacity(n);
    let time = behind_stall(stream, || {
        for _ in 0..n {
            let mut work = bump(stream, LEN, &mut y)?;
            if executor.poll(&mut work).is_pending() {
                polled.push(work);
            }
        }
        Ok(())
    })?;
    ensure!(polled.len() == n, "a future was ready during the stall");
    polled.into_iter().try_for_each(|work| executor.block_on(work))?;
    check_all(&y, n).map(|()| time)
}

fn callbacks(stream: &Stream, n: usize) -> Result<Duration> {
    let (sender, receiver) = mpsc::channel();
    let mut y = stream.zeros(LEN)?;
    let time = behind_stall(stream, || {
        for sender in std::iter::repeat_n(sender, n) {
            bump(stream, LEN, &mut y)?.on_done(move |outcome| _ = sender.send(outcome));
        }
        Ok(())
    })?;
    for _ in 0..n {
        receiver.recv_timeout(PATIENCE)??;
    }
    check_all(&y, n).map(|()| time)
}
