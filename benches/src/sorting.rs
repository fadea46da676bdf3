//! The radix sorts, against CUB's.

use std::time::Duration;

use warplend::prelude::*;

use crate::harness::data::random;
use crate::harness::{
    Benchmark, Comparison, Context, CudaSource, Group, Result, Unit, ensure, interleave,
};

pub const GROUP: Group = Group {
    name: "sorting",
    cuda: Some(CudaSource {
        text: concat!(include_str!("../cuda/workspace.cuh"), include_str!("../cuda/sorting.cu")),
        libraries: &[],
    }),
    benchmarks: &[Benchmark::gpu("sort", sort), Benchmark::gpu("sort_pairs", sort_pairs)],
};

const LEN: usize = 1 << 26;

type Buffers<const N: usize> = [DeviceBuffer<u32>; N];

/// Times one sort of `buffers`. Restoring them first keeps the device busy while the host queues it.
fn time_sort<const N: usize>(
    context: &Context,
    unsorted: &Buffers<N>,
    buffers: &mut Buffers<N>,
    sort: impl FnOnce(&mut Buffers<N>) -> Result<()>,
) -> Result<Duration> {
    let stream = &context.stream;
    for (from, to) in unsorted.iter().zip(&mut *buffers) {
        stream.copy(from, to)?;
    }
    let start = stream.event()?;
    sort(buffers)?;
    let elapsed = stream.event()?.since(&start)?;
    stream.synchronize()?;
    Ok(elapsed)
}

/// The first buffer holds the keys.
fn compare<const N: usize>(
    context: &Context,
    name: &str,
    ours: impl Fn(&mut Buffers<N>) -> Result<()>,
    theirs: impl Fn(&mut Buffers<N>) -> Result<()>,
) -> Result<Vec<Comparison>> {
    let buffers = || -> Result<Buffers<N>> {
        let buffer = |seed| context.stream.buffer_from(random(LEN, seed, |random| random.u32(..)));
        let buffers = (1..=N as u64).map(buffer).collect::<warplend::Result<Vec<_>>>()?;
        Ok(buffers.try_into().expect("there are N"))
    };
    let (unsorted, mut our_buffers, mut their_buffers) = (buffers()?, buffers()?, buffers()?);
    let times = interleave(
        || time_sort(context, &unsorted, &mut our_buffers, &ours),
        || time_sort(context, &unsorted, &mut their_buffers, &theirs),
    )?;
    ensure!(our_buffers[0].to_vec()?.is_sorted(), "the keys are not in order");
    for (ours, theirs) in our_buffers.iter().zip(&their_buffers) {
        ensure!(ours.to_vec()? == theirs.to_vec()?, "the sorts differ");
    }
    Ok(vec![Comparison::new(name, Unit::Elements(LEN), times)])
}

fn sort(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, baseline) = (&context.stream, context.baseline("sort_keys")?);
    let spare = stream.zeros::<u32>(LEN)?;
    compare(
        context,
        "2^26 u32",
        |[keys]| Ok(warplend_algorithms::sort(stream, keys)?),
        |[keys]| baseline([keys.handle(), spare.handle()], LEN),
    )
}

fn sort_pairs(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, baseline) = (&context.stream, context.baseline("sort_pairs")?);
    let (spare_keys, spare_values) = (stream.zeros::<u32>(LEN)?, stream.zeros::<u32>(LEN)?);
    compare(
        context,
        "2^26 pairs of u32",
        |[keys, values]| Ok(warplend_algorithms::sort_pairs(stream, keys, values)?),
        |[keys, values]| {
            let buffers = [&*keys, &spare_keys, &*values, &spare_values];
            baseline(buffers.map(DeviceBuffer::handle), LEN)
        },
    )
}
