//! Filling a buffer with random numbers, against cuRAND's Philox.

use warplend::prelude::*;
use warplend_random::Philox;

use crate::harness::data::check_each;
use crate::harness::{
    Benchmark, Comparison, Context, CudaSource, Group, Result, Unit, ensure, take_turns,
};

pub const GROUP: Group = Group {
    name: "random",
    cuda: Some(CudaSource { text: include_str!("../cuda/random.cu"), libraries: &["curand"] }),
    benchmarks: &[Benchmark::gpu("random", |context| {
        Ok(vec![compare(context, &UNIFORM)?, compare(context, &NORMAL)?])
    })],
};

const LEN: usize = 1 << 26;
/// Each draws eight chunks of four. With one chunk each, starting the threads would take too long.
const THREADS: usize = LEN / 32;
const SEED: u64 = 1;

#[inline(always)]
fn uniform_chunk(seed: u64, first: usize) -> [f32; 4] {
    let mut random = Philox::new(seed, first as u64);
    [random.uniform(), random.uniform(), random.uniform(), random.uniform()]
}

#[inline(always)]
fn normal_chunk(seed: u64, first: usize) -> [f32; 4] {
    let mut random = Philox::new(seed, first as u64);
    let [[a, b], [c, d]] = [random.normal_pair(), random.normal_pair()];
    [a, b, c, d]
}

#[kernel(block = 256)]
fn fill_uniform(t: Thread, seed: u64, out: Disjoint<f32, Wide>) {
    for (first, mut chunk) in out.each(t) {
        chunk.set(uniform_chunk(seed, first));
    }
}

#[kernel(block = 256)]
fn fill_normal(t: Thread, seed: u64, out: Disjoint<f32, Wide>) {
    for (first, mut chunk) in out.each(t) {
        chunk.set(normal_chunk(seed, first));
    }
}

struct Distribution {
    name: &'static str,
    fill: fn(&Stream, &mut DeviceBuffer<f32>) -> warplend::Result<()>,
    chunk: fn(u64, usize) -> [f32; 4],
    mean_square: f64,
}

const UNIFORM: Distribution = Distribution {
    name: "uniform",
    fill: |stream, out| fill_uniform(stream, THREADS, SEED, out).map(drop),
    chunk: uniform_chunk,
    mean_square: 1.0 / 3.0,
};

const NORMAL: Distribution = Distribution {
    name: "normal",
    fill: |stream, out| fill_normal(stream, THREADS, SEED, out).map(drop),
    chunk: normal_chunk,
    mean_square: 1.0,
};

/// The baseline is the faster of cuRAND's host API and a kernel on its device API.
fn compare(context: &Context, distribution: &Distribution) -> Result<Comparison> {
    let &Distribution { name, fill, chunk, mean_square } = distribution;
    let stream = &context.stream;
    let functions = ["library", "kernel"].map(|way| format!("{name}_by_{way}"));
    let library = context.baseline(&functions[0])?;
    let kernel = context.baseline(&functions[1])?;
    let mut ours = stream.zeros(LEN)?;
    let theirs = [stream.zeros::<f32>(LEN)?, stream.zeros(LEN)?];
    let [our_time, library_time, kernel_time] = take_turns([
        &mut || context.time(8, || Ok(fill(stream, &mut ours)?)),
        &mut || context.time(8, || library([theirs[0].handle()], LEN)),
        &mut || context.time(8, || kernel([theirs[1].handle()], LEN)),
    ])?;

    check_each(name, &ours.to_vec()?, |i, value| value == chunk(SEED, i - i % 4)[i % 4])?;
    for numbers in theirs.iter().chain([&ours]) {
        let squares: f64 = numbers.to_vec()?.into_iter().map(|it| f64::from(it * it)).sum();
        let found = squares / LEN as f64;
        ensure!((found - mean_square).abs() < 1e-3, "{name} numbers have a mean square of {found}");
    }
    let best = if library_time.seconds < kernel_time.seconds { library_time } else { kernel_time };
    Ok(Comparison::new(format!("2^26 {name} f32"), Unit::Elements(LEN), [our_time, best]))
}
