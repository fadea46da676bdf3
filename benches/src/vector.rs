//! Fused vector operations.

use warplend_kernels::{Vector, VectorQueue, fuse};

use crate::harness::data::uniform_f64;
use crate::harness::{Benchmark, Comparison, Context, Group, Result, Unit, ensure, interleave};

pub const GROUP: Group =
    Group { name: "vector", cuda: None, benchmarks: &[Benchmark::gpu("fusion", fusion)] };

fn updates<'h>(
    queue: &impl VectorQueue<'h>,
    x: &Vector<f64>,
    y: &mut Vector<f64>,
) -> warplend::Result<()> {
    y.axpy(queue, 2.0, x)?;
    y.aypx(queue, 0.5, x)?;
    y.axpy(queue, -1.0, x)?;
    y.aypx(queue, 0.25, x)
}

fn fusion(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, n) = (&context.stream, 1 << 26);
    let (x, start) = (Vector::from_slice(stream, &uniform_f64(n, 1))?, uniform_f64(n, 2));
    let (mut y, mut z) = (Vector::from_slice(stream, &start)?, Vector::from_slice(stream, &start)?);
    let times = interleave(
        || context.time(2, || Ok(fuse(stream, |f| updates(f, &x, &mut y))?)),
        || context.time(2, || Ok(updates(stream, &x, &mut z)?)),
    )?;
    ensure!(y.to_vec()? == z.to_vec()?, "the fused results differ");
    Ok(vec![Comparison::new("2^26 f64", Unit::Milliseconds, times)])
}
