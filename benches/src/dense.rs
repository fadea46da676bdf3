//! The dense routines, against CUB, cuBLAS and a plain copy.

use half::bf16;
use warplend::prelude::*;
use warplend_kernels::dense::{self, Dimensions};

use crate::harness::data::{check_each, random, uniform_f32};
use crate::harness::{
    Benchmark, Comparison, Context, CudaSource, Group, Result, Unit, ensure, interleave,
};

pub const GROUP: Group = Group {
    name: "dense",
    cuda: Some(CudaSource {
        text: concat!(include_str!("../cuda/workspace.cuh"), include_str!("../cuda/dense.cu")),
        libraries: &["cublas"],
    }),
    benchmarks: &[
        Benchmark::gpu("sum", sum),
        Benchmark::gpu("scan", scan),
        Benchmark::gpu("histogram", histogram),
        Benchmark::gpu("transpose", transpose),
        Benchmark::gpu("softmax", softmax),
        Benchmark::gpu("sgemm", sgemm),
        Benchmark::gpu("gemm_bf16", |context| {
            [4096, 8192].into_iter().map(|n| gemm_bf16(context, n)).collect()
        }),
    ],
};

const LEN: usize = 1 << 28;

fn sum(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, baseline) = (&context.stream, context.baseline("sum")?);
    let (x, theirs) =
        (stream.buffer_from(random(LEN, 1, |random| random.f32()))?, stream.scalar(0f32)?);
    let times = interleave(
        || context.time(8, || Ok(dense::sum(stream, &x)?)),
        || context.time(8, || baseline([x.handle(), theirs.handle()], LEN)),
    )?;
    ensure!((dense::sum(stream, &x)?.get()? / theirs.get()? - 1.0).abs() < 1e-5, "the sums differ");
    Ok(vec![Comparison::new("2^28 f32", Unit::Bytes(4 * LEN), times)])
}

fn scan(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, baseline) = (&context.stream, context.baseline("scan")?);
    let (x, mut y, theirs) = (
        stream.buffer_from(random(LEN, 2, |random| random.u32(..)))?,
        stream.zeros(LEN)?,
        stream.zeros::<u32>(LEN)?,
    );
    let times = interleave(
        || context.time(4, || Ok(dense::inclusive_scan(stream, &x, &mut y)?)),
        || context.time(4, || baseline([x.handle(), theirs.handle()], LEN)),
    )?;
    ensure!(y.to_vec()? == theirs.to_vec()?, "the scans differ");
    Ok(vec![Comparison::new("2^28 u32", Unit::Bytes(8 * LEN), times)])
}

fn histogram(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, baseline) = (&context.stream, context.baseline("histogram")?);
    let case = |(name, values): (&str, Vec<u8>)| {
        let (x, mut counts, theirs) =
            (stream.buffer_from(values)?, stream.zeros(256)?, stream.zeros::<u32>(256)?);
        let times = interleave(
            || context.time(8, || Ok(dense::histogram(stream, &x, &mut counts)?)),
            || context.time(8, || baseline([x.handle(), theirs.handle()], LEN)),
        )?;
        ensure!(counts.to_vec()? == theirs.to_vec()?, "the counts differ");
        Ok(Comparison::new(name, Unit::Bytes(LEN), times))
    };
    [("2^28 uniform u8", random(LEN, 3, |random| random.u8(..))), ("2^28 equal u8", vec![7; LEN])]
        .into_iter()
        .map(case)
        .collect()
}

type Buffer = DeviceBuffer<f32>;

/// `is_right` gets the input, and an index and an element of the output.
fn against_a_copy(
    context: &Context,
    name: &str,
    ours: impl Fn(&Buffer, &mut Buffer) -> warplend::Result<()>,
    is_right: impl Fn(&[f32], usize, f32) -> bool + Sync,
) -> Result<Vec<Comparison>> {
    let (stream, baseline, values) =
        (&context.stream, context.baseline("device_copy")?, uniform_f32(LEN, 4));
    let (x, mut y, copy) =
        (stream.buffer_from(&values)?, stream.zeros(LEN)?, stream.zeros::<f32>(LEN)?);
    let times = interleave(
        || context.time(4, || Ok(ours(&x, &mut y)?)),
        || context.time(4, || baseline([x.handle(), copy.handle()], LEN)),
    )?;
    check_each(name, &y.to_vec()?, |i, value| is_right(&values, i, value))?;
    Ok(vec![Comparison::new(name, Unit::Bytes(8 * LEN), times)])
}

fn transpose(context: &Context) -> Result<Vec<Comparison>> {
    const SIDE: usize = 1 << 14;
    against_a_copy(
        context,
        "16384 x 16384 f32",
        |x, y| dense::transpose(&context.stream, [SIDE; 2], x, y),
        |x, i, value| value == x[i % SIDE * SIDE + i / SIDE],
    )
}

fn softmax(context: &Context) -> Result<Vec<Comparison>> {
    const WIDTH: usize = 4096;
    let is_right = |x: &[f32], i: usize, value: f32| {
        !i.is_multiple_of(4099)
            || (value * x[i - i % WIDTH..][..WIDTH].iter().map(|x| x.exp()).sum::<f32>()
                / x[i].exp()
                - 1.0)
                .abs()
                < 1e-4
    };
    against_a_copy(
        context,
        "65536 x 4096 f32",
        |x, y| dense::softmax_rows(&context.stream, [LEN / WIDTH, WIDTH], x, y),
        is_right,
    )
}

fn sgemm(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, n, baseline) = (&context.stream, 4096, context.baseline("sgemm")?);
    let (a, b, mut c, theirs) = (
        stream.buffer_from(uniform_f32(n * n, 5))?,
        stream.buffer_from(uniform_f32(n * n, 6))?,
        stream.zeros(n * n)?,
        stream.zeros::<f32>(n * n)?,
    );
    let mut ours = || Ok(dense::gemm(stream, Dimensions { m: n, n, k: n }, &a, &b, &mut c)?);
    let times = interleave(
        || context.time(2, &mut ours),
        || context.time(2, || baseline([a.handle(), b.handle(), theirs.handle()], n)),
    )?;
    let theirs = theirs.to_vec()?;
    check_each("the product", &c.to_vec()?, |i, value| (value - theirs[i]).abs() < 1e-3)?;
    Ok(vec![Comparison::new("n = 4096", Unit::Flops(2 * n * n * n), times)])
}

fn gemm_bf16(context: &Context, n: usize) -> Result<Comparison> {
    let (stream, baseline) = (&context.stream, context.baseline("gemm_bf16")?);
    let matrix = |seed| {
        stream.buffer_from(random(n * n, seed, |random| bf16::from_f32(random.f32() * 2.0 - 1.0)))
    };
    let (a, b, mut c, theirs) =
        (matrix(7)?, matrix(8)?, stream.zeros(n * n)?, stream.zeros::<bf16>(n * n)?);
    let mut ours = || Ok(dense::half_gemm(stream, Dimensions { m: n, n, k: n }, &a, &b, &mut c)?);
    let times = interleave(
        || context.time(4, &mut ours),
        || context.time(4, || baseline([a.handle(), b.handle(), theirs.handle()], n)),
    )?;
    let theirs = theirs.to_vec()?;
    check_each("the product", &c.to_vec()?, |i, value| {
        (value.to_f32() - theirs[i].to_f32()).abs() <= 0.01 * theirs[i].to_f32().abs().max(1.0)
    })?;
    Ok(Comparison::new(format!("n = {n}"), Unit::Flops(2 * n * n * n), times))
}
