//! The generic algorithms against CUB, each with an operator that is written here.

use warplend::prelude::*;
use warplend_algorithms as algorithms;

use crate::harness::data::{check_each, random, uniform_f32};
use crate::harness::{
    Benchmark, Comparison, Context, CudaSource, Group, Result, Unit, ensure, interleave,
};

pub const GROUP: Group = Group {
    name: "algorithms",
    cuda: Some(CudaSource {
        text: concat!(include_str!("../cuda/workspace.cuh"), include_str!("../cuda/algorithms.cu")),
        libraries: &[],
    }),
    benchmarks: &[
        Benchmark::gpu("map_reduce", map_reduce),
        Benchmark::gpu("filter", filter),
        Benchmark::gpu("reduce_by_key", reduce_by_key),
    ],
};

const LEN: usize = 1 << 26;
const RUN: usize = 37;

fn map_reduce(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, baseline) = (&context.stream, context.baseline("map_reduce")?);
    let (x, theirs) = (stream.buffer_from(uniform_f32(LEN, 1))?, stream.scalar(0f32)?);
    let (square, add) = (closure!(|x: f32| x * x), closure!(|a: f32, b: f32| a + b));
    let ours = || Ok(algorithms::map_reduce(stream, &x, square, 0.0, add)?);
    let times = interleave(
        || context.time(16, ours),
        || context.time(16, || baseline([x.handle(), theirs.handle()], LEN)),
    )?;
    ensure!((ours()?.get()? / theirs.get()? - 1.0).abs() < 1e-5, "the sums differ");
    Ok(vec![Comparison::new("squares of 2^26 f32", Unit::Elements(LEN), times)])
}

fn filter(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, baseline) = (&context.stream, context.baseline("filter")?);
    let x = stream.buffer_from(random(LEN, 2, |random| random.u32(..)))?;
    let (mut kept, their_kept) = (stream.zeros(LEN)?, stream.zeros::<u32>(LEN)?);
    let their_count = stream.scalar(0u32)?;
    let is_even = closure!(|x: u32| x & 1 == 0);
    let mut ours = || Ok(algorithms::filter(stream, &x, &mut kept, is_even)?);
    let theirs = || baseline([x.handle(), their_kept.handle(), their_count.handle()], LEN);
    let times = interleave(|| context.time(8, &mut ours), || context.time(8, theirs))?;
    ensure!(ours()?.get()? == their_count.get()?, "the counts differ");
    ensure!(kept.to_vec()? == their_kept.to_vec()?, "the kept elements differ");
    Ok(vec![Comparison::new("2^26 u32, half kept", Unit::Elements(LEN), times)])
}

fn reduce_by_key(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, baseline) = (&context.stream, context.baseline("reduce_by_key")?);
    let keys = stream.buffer_from((0..LEN).map(|i| (i / RUN) as u32).collect::<Vec<_>>())?;
    let values = stream.buffer_from(uniform_f32(LEN, 3))?;
    let (mut run_keys, their_keys) = (stream.zeros(LEN)?, stream.zeros::<u32>(LEN)?);
    let (mut totals, their_totals) = (stream.zeros(LEN)?, stream.zeros::<f32>(LEN)?);
    let their_count = stream.scalar(0u32)?;
    let add = closure!(|a: f32, b: f32| a + b);
    let mut ours =
        || Ok(algorithms::reduce_by_key(stream, &keys, &values, &mut run_keys, &mut totals, add)?);
    let theirs = || {
        let (keys, values, count) = (keys.handle(), values.handle(), their_count.handle());
        baseline([keys, values, their_keys.handle(), their_totals.handle(), count], LEN)
    };
    let times = interleave(|| context.time(8, &mut ours), || context.time(8, theirs))?;
    ensure!(ours()?.get()? == their_count.get()?, "the counts differ");
    ensure!(run_keys.to_vec()? == their_keys.to_vec()?, "the keys differ");
    let their_totals = their_totals.to_vec()?;
    check_each("the totals", &totals.to_vec()?, |i, total| (total - their_totals[i]).abs() < 1e-4)?;
    Ok(vec![Comparison::new("2^26 u32 and f32, runs of 37", Unit::Elements(LEN), times)])
}
