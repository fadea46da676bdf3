//! What a kernel gains when a launch makes its sizes constants, against the same kernel without.

use warplend::prelude::*;

use crate::harness::{Benchmark, Comparison, Context, Group, Result, Unit, interleave};
use crate::twins::check_agreement;
use crate::twins::inputs::between;

pub const GROUP: Group = Group {
    name: "constants",
    cuda: None,
    benchmarks: &[
        Benchmark::gpu("constants_division", division),
        Benchmark::gpu("constants_loop", short_loop),
    ],
};

/// Defines the kernel as it is written, and again with these constants under the first name.
macro_rules! also_fixed {
    ($fixed:ident($($constant:ident),*), fn $plain:ident $parameters:tt $body:tt) => {
        #[kernel]
        fn $plain $parameters $body

        #[kernel(constants($($constant),*))]
        fn $fixed $parameters $body
    };
}

also_fixed! { fixed_shift(nx, ny, nz),
    fn shift(t: Thread, nx: usize, ny: usize, nz: usize, a: &[f32], b: Disjoint<f32>) {
        for (i, b) in b.each(t) {
            let (x, y, z) = (i % nx, i / nx % ny, i / (nx * ny));
            *b = a[((z + 1) % nz * ny + (y + 1) % ny) * nx + (x + 1) % nx];
        }
    }
}

also_fixed! { fixed_nearest(dim),
    fn nearest(t: Thread, dim: usize, points: &[f32], centres: &[f32], distances: Disjoint<f32>) {
        for (i, least) in distances.each(t) {
            let point = &points[i * dim..][..dim];
            let squares = |centre: &[f32]| point.iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum();
            *least = centres.chunks_exact(dim).map(squares).fold(f32::INFINITY, f32::min);
        }
    }
}

type Launched = warplend::Result<Completion<'static>>;

fn compare(
    context: &Context,
    case: &str,
    len: usize,
    fixed: impl Fn(&mut DeviceBuffer<f32>) -> Launched,
    plain: impl Fn(&mut DeviceBuffer<f32>) -> Launched,
) -> Result<Vec<Comparison>> {
    let (mut ours, mut expected) = (context.stream.zeros(len)?, context.stream.zeros(len)?);
    let times = interleave(
        || context.time(2, || Ok(fixed(&mut ours)?)),
        || context.time(2, || Ok(plain(&mut expected)?)),
    )?;
    check_agreement(&context.stream, &ours, &expected, 0.0)?;
    Ok(vec![Comparison::new(case, Unit::Milliseconds, times)])
}

fn division(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, [nx, ny, nz]) = (&context.stream, [500, 500, 600]);
    let a = between(stream, nx * ny * nz, 1, 0.0..1.0)?;
    let fixed = |b: &mut DeviceBuffer<f32>| fixed_shift(stream, a.len(), nx, ny, nz, &a, b);
    compare(context, "a periodic shift", a.len(), fixed, |b| {
        shift(stream, a.len(), nx, ny, nz, &a, b)
    })
}

fn short_loop(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, n, dim) = (&context.stream, 1 << 22, 3);
    let (points, centres) =
        (between(stream, n * dim, 1, 0.0..1.0)?, between(stream, 50 * dim, 2, 0.0..1.0)?);
    let fixed = |out: &mut DeviceBuffer<f32>| fixed_nearest(stream, n, dim, &points, &centres, out);
    compare(context, "the nearest of 50 centres", n, fixed, |out| {
        nearest(stream, n, dim, &points, &centres, out)
    })
}
