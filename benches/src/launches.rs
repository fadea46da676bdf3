//! The cost of launching a small kernel: queued, replayed, and from many threads.

use std::ffi::c_void;
use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use warplend::KernelInfo;
use warplend::prelude::*;

use crate::harness::data::check_each;
use crate::harness::driver::{NO_HEADER, Parameter, RawContext, RawGraph, RawKernel, RawStream};
use crate::harness::{
    Benchmark, Comparison, Context, Group, Result, Unit, check_status, interleave, wall,
};

pub const GROUP: Group = Group {
    name: "launches",
    cuda: None,
    benchmarks: &[
        Benchmark::gpu("launch", |context| launches(context, false)),
        Benchmark::gpu("graph", |context| launches(context, true)),
        Benchmark::gpu("graph_raw", graph_against_graph),
        Benchmark::gpu("launch_threads", |context| from_threads(context, 2, COUNT)),
        Benchmark::gpu("round_trip_threads", |context| from_threads(context, COUNT, 1)),
    ],
};

const COUNT: usize = 500;
const LEN: usize = 256;
const THREADS: usize = 16;

#[kernel]
fn add(t: Thread, x: &[f32], y: &[f32], z: Disjoint<f32>) {
    for (i, z) in z.each(t) {
        *z += x[i] + y[i];
    }
}

/// The buffers of a small kernel, whose output counts its launches.
pub struct Sums {
    x: DeviceBuffer<f32>,
    y: DeviceBuffer<f32>,
    z: DeviceBuffer<f32>,
}

impl Sums {
    /// They are ready on return, so that any stream can use them.
    pub fn new(stream: &Stream) -> Result<Self> {
        let x = stream.buffer_from(vec![1.0; LEN])?;
        let y = stream.buffer_from(vec![2.0; LEN])?;
        let z = stream.zeros(LEN)?;
        stream.synchronize()?;
        Ok(Self { x, y, z })
    }

    #[inline]
    pub fn launch<'h>(&mut self, queue: &impl Queue<'h>) -> warplend::Result<Completion<'h>> {
        add(queue, LEN, &self.x, &self.y, &mut self.z)
    }

    pub fn check(&self, launches: usize) -> Result<()> {
        check_each("sums", &self.z.to_vec()?, |_, value| value == (3 * launches) as f32)
    }

    fn record(&mut self, stream: &Stream) -> Result<warplend::Graph> {
        Ok(stream.record(|r| (0..COUNT).try_for_each(|_| self.launch(r).map(drop)))?)
    }

    fn inspect(&mut self, device: &Device) -> Result<KernelInfo> {
        Ok(device.inspect(|q| self.launch(q).map(drop))?)
    }

    fn parameters(&self) -> [Parameter; 4] {
        let [x, y, z] = [&self.x, &self.y, &self.z].map(|it| [it.view(..).address(), LEN as u64]);
        [NO_HEADER, x, y, z]
    }
}

/// The worst status of `count` launches.
fn repeat(count: usize, mut launch: impl FnMut() -> i32) -> i32 {
    (0..count).map(|_| launch()).max().unwrap_or(0)
}

/// The baseline launches the same PTX, with nothing around the driver's call.
fn launches(context: &Context, as_graph: bool) -> Result<Vec<Comparison>> {
    let stream = &context.stream;
    let mut sums = Sums::new(stream)?;
    let buffers = [sums.x.handle(), sums.y.handle(), sums.z.handle()];
    let kernel = RawKernel::load(RawContext::of(context)?, &sums.inspect(&context.device)?)?;
    let parameters = sums.parameters();
    let raw = |stream: *mut c_void, _| {
        // SAFETY: `foreign` makes the context current, and orders the use of the buffers.
        repeat(COUNT, || unsafe { kernel.launch(stream.cast(), parameters) })
    };
    let graph = sums.record(stream)?;
    let ours = |sums: &mut Sums| {
        match as_graph {
            true => stream.replay(&graph).map(drop)?,
            false => (0..COUNT).try_for_each(|_| sums.launch(stream).map(drop))?,
        }
        Ok(stream.synchronize()?)
    };
    let theirs = || context.foreign(buffers.clone(), raw).and_then(|()| Ok(stream.synchronize()?));
    ours(&mut sums).and_then(|()| theirs())?;
    sums.check(2 * COUNT)?;
    let times = interleave(|| wall(|| ours(&mut sums)), || wall(theirs))?;
    Ok(vec![Comparison::new("each of 500", Unit::Microseconds, times.map(|time| time.per(COUNT)))])
}

/// The baselines are a plain graph and, where the GPU can chain launches as ours does, a chained one.
fn graph_against_graph(context: &Context) -> Result<Vec<Comparison>> {
    let stream = &context.stream;
    let mut sums = Sums::new(stream)?;
    let graph = sums.record(stream)?;
    let ours = || Ok(stream.replay(&graph)?.wait()?);
    ours()?;
    sums.check(COUNT)?;

    let raw_sums = Sums::new(stream)?;
    let parameters = raw_sums.parameters();
    let launch = sums.inspect(&context.device)?;
    let raw_context = RawContext::of(context)?;
    let raw = RawStream::new(raw_context)?;
    let kernel = RawKernel::load(raw_context, &launch)?;
    // SAFETY: the context is current, and only the raw stream uses these buffers.
    let plain = || unsafe { kernel.launch(raw.handle(), parameters) };
    let mut graphs = vec![("plain", RawGraph::capture(&raw, || repeat(COUNT, plain))?)];
    if context.device.info().compute_capability >= Some((9, 0)) {
        let kernel = RawKernel::load_chained(raw_context, &launch)?;
        // SAFETY: the same.
        let chained = || unsafe { kernel.launch_chained(raw.handle(), parameters) };
        let queue = || plain().max(repeat(COUNT - 1, chained));
        graphs.push(("chained", RawGraph::capture(&raw, queue)?));
    }
    // SAFETY: the buffers outlive the graphs, and nothing else uses them during a replay.
    let theirs = |graph: &RawGraph| wall(|| unsafe { graph.run(&raw) });
    graphs.iter().try_for_each(|(_, graph)| theirs(graph).map(drop))?;
    raw_sums.check(graphs.len() * COUNT)?;

    let case = |(name, graph): &(&str, RawGraph)| {
        let times = interleave(|| wall(ours), || theirs(graph))?.map(|time| time.per(COUNT));
        Ok(Comparison::new(
            format!("each of 500, against a {name} graph"),
            Unit::Microseconds,
            times,
        ))
    };
    graphs.iter().map(case).collect()
}

/// What one of the threads launches on.
struct Worker<S> {
    stream: S,
    sums: Sums,
    launches: usize,
}

impl<S: Send> Worker<S> {
    fn crew(context: &Context, stream: impl Fn() -> Result<S>) -> Result<Vec<Mutex<Self>>> {
        let sums = || Sums::new(&context.stream);
        (0..THREADS)
            .map(|_| Ok(Mutex::new(Self { stream: stream()?, sums: sums()?, launches: 0 })))
            .collect()
    }
}

/// The time from the first thread's start to the last one's end. All are awake before any starts.
fn together<S: Send>(
    threads: &ThreadPool,
    workers: &[Mutex<Worker<S>>],
    work: impl Fn(&mut Worker<S>) -> Result<()> + Sync,
) -> Result<Duration> {
    let barrier = Barrier::new(THREADS);
    let spans = threads.broadcast(|thread| {
        barrier.wait();
        let mut worker = workers[thread.index()].lock().expect("a thread panicked");
        let start = Instant::now();
        work(&mut worker).map(|()| start..Instant::now())
    });
    let spans = spans.into_iter().collect::<Result<Vec<_>>>()?;
    let whole = spans.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    Ok(whole.map_or(Duration::ZERO, |span| span.end - span.start))
}

fn check_workers<S>(workers: &[Mutex<Worker<S>>]) -> Result<()> {
    workers.iter().try_for_each(|worker| {
        let worker = worker.lock().expect("a thread panicked");
        worker.sums.check(worker.launches)
    })
}

/// Each thread has a stream, and waits for it after each of `rounds` rounds of `batch` launches.
fn from_threads(context: &Context, rounds: usize, batch: usize) -> Result<Vec<Comparison>> {
    let raw_context = RawContext::of(context)?;
    let launch = Sums::new(&context.stream)?.inspect(&context.device)?;
    let kernel = RawKernel::load(raw_context, &launch)?;
    let threads = ThreadPoolBuilder::new().num_threads(THREADS).build()?;
    let our_workers = Worker::crew(context, || Ok(context.device.stream()?))?;
    let raw_workers = Worker::crew(context, || RawStream::new(raw_context))?;
    let ours = |Worker { stream, sums, launches }: &mut Worker<Stream>| {
        for _ in 0..rounds {
            (1..batch).try_for_each(|_| sums.launch(stream).map(drop))?;
            sums.launch(stream)?.wait()?;
        }
        *launches += rounds * batch;
        Ok(())
    };
    let theirs = |Worker { stream, sums, launches }: &mut Worker<RawStream>| {
        raw_context.enter()?;
        let parameters = sums.parameters();
        for _ in 0..rounds {
            // SAFETY: the context is current, and only this stream uses these buffers.
            check_status(repeat(batch, || unsafe { kernel.launch(stream.handle(), parameters) }))?;
            stream.synchronize()?;
        }
        *launches += rounds * batch;
        Ok(())
    };
    let times = interleave(
        || together(&threads, &our_workers, ours),
        || together(&threads, &raw_workers, theirs),
    )?;
    check_workers(&our_workers)?;
    check_workers(&raw_workers)?;
    let case = format!("{THREADS} threads, a wait every {batch}");
    Ok(vec![Comparison::new(case, Unit::Items(THREADS * rounds * batch), times)])
}
