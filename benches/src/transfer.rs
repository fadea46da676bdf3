//! Copies between the host and the device, against the driver's own.

use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use warplend::prelude::*;

use crate::harness::data::{check_each, uniform_f32};
use crate::harness::driver::{NO_HEADER, RawContext, RawKernel, RawStream};
use crate::harness::{
    Benchmark, Comparison, Context, Group, Result, Timing, Unit, check_status, ensure, interleave,
    take_turns, wall,
};

pub const GROUP: Group = Group {
    name: "transfer",
    cuda: None,
    benchmarks: &[
        Benchmark::gpu("upload_pinned", |context| pinned(context, Way::Up)),
        Benchmark::gpu("download_pinned", |context| pinned(context, Way::Down)),
        Benchmark::gpu("upload_vec", |context| large_vec(context, Way::Up)),
        Benchmark::gpu("download_vec", |context| large_vec(context, Way::Down)),
        Benchmark::gpu("upload_staged", |context| staged(context, Way::Up)),
        Benchmark::gpu("download_staged", |context| staged(context, Way::Down)),
        Benchmark::gpu("copy_small", small_vecs),
        Benchmark::gpu("pipeline", pipeline),
        Benchmark::gpu("pipeline_pinned", pipeline_against_pinned),
    ],
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Up,
    Down,
}

/// The driver's copy and wait, on a stream of its own.
struct Raw(RawStream);

impl Raw {
    fn new(context: &Context) -> Result<Self> {
        RawStream::new(RawContext::of(context)?).map(Self)
    }

    fn copy(&self, way: Way, host: &mut [f32], device: &DeviceBuffer<f32>) -> Result<()> {
        let address = device.view(..host.len()).address();
        // SAFETY: both have these values, no other work is in flight, and the copy is waited for.
        unsafe {
            match way {
                Way::Up => self.0.upload(host, address),
                Way::Down => self.0.download(address, host),
            }
        }?;
        self.0.synchronize()
    }
}

fn pinned(context: &Context, way: Way) -> Result<Vec<Comparison>> {
    let (stream, raw, values) = (&context.stream, Raw::new(context)?, uniform_f32(1 << 26, 1));
    let (mut ours, mut theirs) =
        (context.device.pinned_from(&values)?, context.device.pinned(values.len())?);
    let (mut buffer, other) = (stream.buffer_from(&ours)?, stream.zeros(values.len())?);
    stream.download(&buffer, &mut theirs)?.wait()?;
    ensure!(theirs[..] == values, "the round trip changed the data");
    let mut copy = || {
        Ok(if way == Way::Up {
            stream.upload(&ours, &mut buffer)
        } else {
            stream.download(&buffer, &mut ours)
        }?
        .wait()?)
    };
    let times = interleave(|| wall(&mut copy), || wall(|| raw.copy(way, &mut theirs, &other)))?;
    Ok(vec![Comparison::new("256 MiB", Unit::Bytes(size_of_val(&values[..])), times)])
}

fn time_vec(context: &Context, raw: &Raw, way: Way, theirs: &mut [f32]) -> Result<[Timing; 2]> {
    let (stream, mut values) = (&context.stream, uniform_f32(theirs.len(), 2));
    let (mut buffer, other) = (stream.buffer_from(&values)?, stream.zeros(values.len())?);
    let mut back = vec![0.0; values.len()];
    stream.download(&buffer, &mut back)?.wait()?;
    check_each("the round trip", &back, |i, value| value == values[i])?;
    let mut copy = || {
        Ok(if way == Way::Up {
            stream.upload(&values, &mut buffer)
        } else {
            stream.download(&buffer, &mut values)
        }?
        .wait()?)
    };
    interleave(|| wall(&mut copy), || wall(|| raw.copy(way, theirs, &other)))
}

fn large_vec(context: &Context, way: Way) -> Result<Vec<Comparison>> {
    let times = time_vec(context, &Raw::new(context)?, way, &mut context.device.pinned(1 << 28)?)?;
    Ok(vec![Comparison::new("1 GiB", Unit::Bytes(1 << 30), times)])
}

/// Gives each of the threads an equal part.
fn memcpy(threads: &ThreadPool, from: &[f32], to: &mut [f32]) -> Result<Duration> {
    let part = from.len().div_ceil(threads.current_num_threads());
    let parts = to.par_chunks_mut(part).zip(from.par_chunks(part)).with_max_len(1);
    wall(|| {
        threads.install(|| parts.for_each(|(to, from)| to.copy_from_slice(from)));
        Ok(())
    })
}

/// As many threads as make `copy` fastest on this host.
fn best_threads(mut copy: impl FnMut(&ThreadPool) -> Result<Duration>) -> Result<ThreadPool> {
    let cores = std::thread::available_parallelism()?.get();
    let mut counts = [4, 8, 12, 16, 32, 64].map(|count| cores.min(count)).to_vec();
    counts.dedup();
    let trial = |count| {
        let threads = ThreadPoolBuilder::new().num_threads(count).build()?;
        Ok((copy(&threads)?.min(copy(&threads)?).min(copy(&threads)?), threads))
    };
    let trials = counts.into_iter().map(trial).collect::<Result<Vec<_>>>()?;
    Ok(trials.into_iter().min_by_key(|(time, _)| *time).ok_or("there are no cores")?.1)
}

/// Staging is a `memcpy` and a pinned copy. However well they overlap, it is as slow as the slower.
fn staged(context: &Context, way: Way) -> Result<Vec<Comparison>> {
    let stream = &context.stream;
    let raw = Raw::new(context)?;
    let mut values = uniform_f32(1 << 28, 2);
    let mut buffer = stream.buffer_from(&values)?;
    let other = stream.zeros(values.len())?;
    let mut pageable = vec![0.0; values.len()];
    stream.download(&buffer, &mut pageable)?.wait()?;
    check_each("the round trip", &pageable, |i, value| value == values[i])?;

    let mut pinned = context.device.pinned(values.len())?;
    let mut staging = context.device.pinned(values.len())?;
    let mut host_copy = |threads: &ThreadPool| match way {
        Way::Up => memcpy(threads, &pageable, &mut staging),
        Way::Down => memcpy(threads, &staging, &mut pageable),
    };
    let threads = best_threads(&mut host_copy)?;
    let mut copy = || match way {
        Way::Up => Ok(stream.upload(&values, &mut buffer)?.wait()?),
        Way::Down => Ok(stream.download(&buffer, &mut values)?.wait()?),
    };
    let [ours, over_bus, on_host] = take_turns([
        &mut || wall(&mut copy),
        &mut || wall(|| raw.copy(way, &mut pinned, &other)),
        &mut || host_copy(&threads),
    ])?;
    let bytes = size_of_val(&values[..]);
    let [bus_rate, host_rate] = [over_bus, on_host].map(|time| bytes as f64 / time.seconds / 1e9);
    let count = threads.current_num_threads();
    let case =
        format!("1 GiB; pinned {bus_rate:.1} GB/s, memcpy on {count} threads {host_rate:.1} GB/s");
    let slower = if bus_rate < host_rate { over_bus } else { on_host };
    Ok(vec![Comparison::new(case, Unit::Bytes(bytes), [ours, slower])])
}

fn small_vecs(context: &Context) -> Result<Vec<Comparison>> {
    let raw = Raw::new(context)?;
    let case = |(kib, way): (usize, Way)| {
        let times = time_vec(context, &raw, way, &mut uniform_f32(kib * 256, 3))?;
        Ok(Comparison::new(format!("{kib} KiB {way:?}"), Unit::Microseconds, times))
    };
    [4, 16, 64, 256, 1024, 4096, 16384]
        .into_iter()
        .flat_map(|kib| [(kib, Way::Up), (kib, Way::Down)])
        .map(case)
        .collect()
}

#[kernel]
fn double(t: Thread, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y.each(t) {
        *y = 2.0 * x[i];
    }
}

fn pipeline(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, raw, n) = (&context.stream, Raw::new(context)?, 1 << 28);
    let (x, mut y, mut their_y) = (uniform_f32(n, 4), vec![0.0; n], vec![0.0; n]);
    let (mut their_x, dx, mut dy) = (x.clone(), stream.zeros(n)?, stream.zeros(n)?);
    stream.synchronize()?;
    let mut ours = || {
        Ok(context
            .device
            .pipeline()
            .run(&x, &mut y, |stream, _, x, y| double(stream, x.len(), x, y).map(drop))?)
    };
    let mut theirs = || {
        raw.copy(Way::Up, &mut their_x, &dx)?;
        double(stream, n, &dx, &mut dy)?.wait()?;
        raw.copy(Way::Down, &mut their_y, &dy)
    };
    let times = interleave(|| wall(&mut ours), || wall(&mut theirs))?;
    check_each("the pipeline", &y, |i, value| value == 2.0 * x[i] && value == their_y[i])?;
    Ok(vec![Comparison::new("1 GiB", Unit::Milliseconds, times)])
}

/// The baseline deals batches to four streams, so that both copy engines are always busy.
fn pipeline_against_pinned(context: &Context) -> Result<Vec<Comparison>> {
    const LEN: usize = 1 << 28;
    const BATCH: usize = 1 << 21;
    let Context { device, stream, .. } = context;
    let x = uniform_f32(LEN, 4);
    let mut y = vec![0.0; LEN];
    let mut ours = || {
        let pipeline = device.pipeline();
        Ok(pipeline.run(&x, &mut y, |stream, _, x, y| double(stream, x.len(), x, y).map(drop))?)
    };

    let their_x = device.pinned_from(&x)?;
    let mut their_y = device.pinned::<f32>(LEN)?;
    let raw_context = RawContext::of(context)?;
    let lane = |_| Ok((RawStream::new(raw_context)?, stream.zeros(BATCH)?, stream.zeros(BATCH)?));
    let mut lanes = (0..4).map(lane).collect::<Result<Vec<_>>>()?;
    let (_, dx, dy) = &mut lanes[0];
    let launch = device.inspect(|q| double(q, BATCH, &*dx, dy).map(drop))?;
    let kernel = RawKernel::load(raw_context, &launch)?;
    stream.synchronize()?;
    let mut theirs = || {
        raw_context.enter()?;
        let batches = their_x.chunks(BATCH).zip(their_y.chunks_mut(BATCH));
        for ((x, y), (raw, dx, dy)) in batches.zip(lanes.iter().cycle()) {
            let [dx, dy] = [dx, dy].map(|buffer| buffer.view(..).address());
            let parameters = [NO_HEADER, [dx, BATCH as u64], [dy, BATCH as u64]];
            // SAFETY: all four hold a batch, and only this stream uses them until it is waited for.
            unsafe {
                raw.upload(x, dx)?;
                check_status(kernel.launch(raw.handle(), parameters))?;
                raw.download(dy, y)?;
            }
        }
        lanes.iter().try_for_each(|(raw, ..)| raw.synchronize())
    };
    let times = interleave(|| wall(&mut ours), || wall(&mut theirs))?;
    check_each("the pipeline", &y, |i, value| value == 2.0 * x[i])?;
    check_each("the baseline", &their_y, |i, value| value == 2.0 * x[i])?;
    Ok(vec![Comparison::new("1 GiB", Unit::Milliseconds, times)])
}
