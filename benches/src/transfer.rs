//! Copies between the host and the device, against the driver's own.

use cudarc::driver::sys;
use warplend::prelude::*;

use crate::harness::data::{check_each, uniform_f32};
use crate::harness::{
    Benchmark, Comparison, Context, Group, Result, Timing, Unit, check_status, ensure, interleave,
    wall,
};

pub const GROUP: Group = Group {
    name: "transfer",
    cuda: None,
    benchmarks: &[
        Benchmark::gpu("upload_pinned", |context| pinned(context, Way::Up)),
        Benchmark::gpu("download_pinned", |context| pinned(context, Way::Down)),
        Benchmark::gpu("upload_vec", |context| large_vec(context, Way::Up)),
        Benchmark::gpu("download_vec", |context| large_vec(context, Way::Down)),
        Benchmark::gpu("copy_small", small_vecs),
        Benchmark::gpu("pipeline", pipeline),
    ],
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Up,
    Down,
}

/// The driver's copy and wait, on a stream of its own.
struct Raw(sys::CUstream);

impl Raw {
    fn new(context: &Context) -> Result<Self> {
        let mut stream = std::ptr::null_mut();
        // SAFETY: only creates a stream, in the context that `foreign` makes current.
        context.foreign([], |_, []| unsafe { sys::cuStreamCreate(&mut stream, 1) } as _)?;
        Ok(Self(stream))
    }

    fn copy(&self, way: Way, host: &mut [f32], device: &DeviceBuffer<f32>) -> Result<()> {
        let (address, bytes) = (device.view(..host.len()).address(), size_of_val(host));
        // SAFETY: both have these bytes, no other work is in flight, and the copy is waited for.
        unsafe {
            check_status(match way {
                Way::Up => sys::cuMemcpyHtoDAsync_v2(address, host.as_ptr().cast(), bytes, self.0),
                Way::Down => {
                    sys::cuMemcpyDtoHAsync_v2(host.as_mut_ptr().cast(), address, bytes, self.0)
                }
            } as _)?;
            check_status(sys::cuStreamSynchronize(self.0) as _)
        }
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
