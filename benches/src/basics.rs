//! Plain kernels.

use rayon::prelude::*;
use warplend::prelude::*;

use crate::harness::data::{check_each, uniform_f32};
use crate::harness::{
    Benchmark, Comparison, Context, CudaSource, Group, Result, Unit, ensure, interleave, wall,
};

pub const GROUP: Group = Group {
    name: "basics",
    cuda: Some(CudaSource { text: include_str!("../cuda/basics.cu"), libraries: &["cublas"] }),
    benchmarks: &[
        Benchmark::gpu("saxpy", |context| {
            saxpy_against(context, "saxpy", |q, x, y| saxpy(q, x.len(), 3.0, x, y))
        }),
        Benchmark::gpu("saxpy_wide", |context| {
            saxpy_against(context, "library_saxpy", |q, x, y| saxpy_wide(q, x.len() / 4, 3.0, x, y))
        }),
        Benchmark::gpu("matmul_tiled", tiled_product),
        Benchmark::gpu("sin", sines),
        Benchmark::cpu("cpu_saxpy", cpu_saxpy),
    ],
};

const TILE: usize = 32;

#[kernel]
fn saxpy(t: Thread, a: f32, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y.each(t) {
        *y += a * x[i];
    }
}

#[kernel]
fn saxpy_wide(t: Thread, a: f32, x: &[f32], y: Disjoint<f32, Wide>) {
    for (i, mut y) in y.each(t) {
        let (x, old) = (x.chunk::<4>(i), y.get());
        y.set(std::array::from_fn(|k| old[k] + a * x[k]));
    }
}

#[kernel]
fn sine(t: Thread, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y.each(t) {
        *y = x[i].sin();
    }
}

#[kernel(block = [32, 32], min_blocks = 2)]
fn matmul(
    t: Thread,
    a: &[f32],
    b: &[f32],
    c: Cells<f32>,
    n: u32,
    left: Shared<[f32; TILE * TILE]>,
    right: Shared<[f32; TILE * TILE]>,
) {
    let (x, y, side) = (t.thread_idx().x, t.thread_idx().y, TILE as u32);
    let (row, column) = (t.block_idx().y * side + y, t.block_idx().x * side + x);
    let (left, right) = (left.as_2d(TILE, TILE), right.as_2d(TILE, TILE));
    let mut sum = 0.0;
    for start in (0..n / side).map(|tile| tile * side) {
        let values = (a[(row * n + start + x) as usize], b[((start + y) * n + column) as usize]);
        left.set(y as usize, x as usize, values.0);
        right.set(y as usize, x as usize, values.1);
        t.sync_block();
        unroll!(TILE, |k| sum = left.get(y as usize, k).mul_add(right.get(k, x as usize), sum));
        t.sync_block();
    }
    c.set((row * n + column) as usize, sum);
}

type Buffer = DeviceBuffer<f32>;

fn saxpy_against(
    context: &Context,
    baseline: &str,
    ours: fn(&Stream, &Buffer, &mut Buffer) -> warplend::Result<Completion<'static>>,
) -> Result<Vec<Comparison>> {
    let (stream, n) = (&context.stream, 1 << 28);
    let (x, y, baseline) = (uniform_f32(n, 1), uniform_f32(n, 2), context.baseline(baseline)?);
    let (dx, mut dy) = (stream.buffer_from(&x)?, stream.buffer_from(&y)?);
    let buffers = [dx.handle(), dy.handle()];
    ours(stream, &dx, &mut dy)?;
    baseline(buffers.clone(), n)?;
    check_each("saxpy", &stream.to_vec(&dy)?, |i, value| {
        (value - (y[i] + 6.0 * x[i])).abs() < 1e-5
    })?;
    let times = interleave(
        || context.time(4, || Ok(ours(stream, &dx, &mut dy)?)),
        || context.time(4, || baseline(buffers.clone(), n)),
    )?;
    Ok(vec![Comparison::new("2^28 f32", Unit::Bytes(12 * n), times)])
}

fn sines(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, n, baseline) = (&context.stream, 1 << 28, context.baseline("sine")?);
    let x: Vec<_> = uniform_f32(n, 3).into_par_iter().map(|x| x * 100.0).collect();
    let (dx, mut dy) = (stream.buffer_from(&x)?, stream.zeros(n)?);
    let buffers = [dx.handle(), dy.handle()];
    sine(stream, n, &dx, &mut dy)?;
    check_each("sin", &stream.to_vec(&dy)?, |i, value| (value - x[i].sin()).abs() < 3e-7)?;
    let times = interleave(
        || context.time(4, || Ok(sine(stream, n, &dx, &mut dy)?)),
        || context.time(4, || baseline(buffers.clone(), n)),
    )?;
    Ok(vec![Comparison::new("2^28 f32", Unit::Bytes(8 * n), times)])
}

fn tiled_product(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, n, baseline) = (&context.stream, 4096, context.baseline("matmul")?);
    let (a, b) =
        (stream.buffer_from(uniform_f32(n * n, 4))?, stream.buffer_from(uniform_f32(n * n, 5))?);
    let (mut c, theirs) = (stream.zeros(n * n)?, stream.zeros::<f32>(n * n)?);
    let mut ours = || {
        Ok(matmul(stream, Launch::new([(n / TILE) as u32; 2], [32, 32]), &a, &b, &mut c, n as u32)?)
    };
    let times = interleave(
        || context.time(1, &mut ours),
        || context.time(1, || baseline([a.handle(), b.handle(), theirs.handle()], n)),
    )?;
    ensure!(stream.to_vec(&c)? == stream.to_vec(&theirs)?, "the products differ");
    Ok(vec![Comparison::new("n = 4096", Unit::Flops(2 * n * n * n), times)])
}

fn cpu_saxpy(context: &Context) -> Result<Vec<Comparison>> {
    let n = 1 << 24;
    let (x, mut y) = (uniform_f32(n, 1), uniform_f32(n, 2));
    let mut theirs = y.clone();
    let ours = |y: &mut [f32]| Ok(saxpy(&context.stream, n, 3.0, &x, y)?.wait()?);
    let baseline = |y: &mut [f32]| {
        y.par_iter_mut().zip(&x).for_each(|(y, x)| *y += 3.0 * x);
        Ok(())
    };
    ours(&mut y).and_then(|()| baseline(&mut theirs))?;
    ensure!(y == theirs, "the results differ");
    let times = interleave(|| wall(|| ours(&mut y)), || wall(|| baseline(&mut theirs)))?;
    Ok(vec![Comparison::new("2^24 f32", Unit::Bytes(12 * n), times)])
}
