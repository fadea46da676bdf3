//! What all benchmarks share: the registry, the command line, timing, data and CUDA C++ baselines.

mod baseline;
pub mod clock;
mod command;
mod comparison;
pub mod data;
pub mod driver;
mod timing;

use std::ffi::{c_int, c_void};
use std::time::Duration;

use warplend::raw::{self, Access, Handle};
use warplend::{Device, Stream};

pub use baseline::{Baselines, CudaSource, check_status};
pub use command::main;
pub use comparison::{Comparison, Unit};
pub use timing::{Timing, interleave, measure, take_turns, wall};

pub type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// Related benchmarks, and the one CUDA C++ file that holds their baselines.
pub struct Group {
    pub name: &'static str,
    pub cuda: Option<CudaSource>,
    pub benchmarks: &'static [Benchmark],
}

#[derive(PartialEq)]
enum Place {
    Gpu,
    Cpu,
    Any,
}

pub struct Benchmark {
    name: &'static str,
    place: Place,
    /// Whether its figure is the geometric mean of the cases. If not, it is the worst.
    is_mean: bool,
    /// Gives one comparison for each case.
    run: fn(&Context) -> Result<Vec<Comparison>>,
}

impl Benchmark {
    pub const fn gpu(name: &'static str, run: fn(&Context) -> Result<Vec<Comparison>>) -> Self {
        Self { name, place: Place::Gpu, is_mean: false, run }
    }

    pub const fn cpu(name: &'static str, run: fn(&Context) -> Result<Vec<Comparison>>) -> Self {
        Self { name, place: Place::Cpu, is_mean: false, run }
    }

    /// Runs on the device that `Device::auto` chooses.
    pub const fn any(name: &'static str, run: fn(&Context) -> Result<Vec<Comparison>>) -> Self {
        Self { name, place: Place::Any, is_mean: false, run }
    }

    /// Reports the geometric mean of the cases, in place of the worst.
    pub const fn mean(self) -> Self {
        Self { is_mean: true, ..self }
    }
}

/// What a benchmark runs on.
pub struct Context {
    group: &'static Group,
    pub device: Device,
    pub stream: Stream,
}

impl Context {
    fn new(group: &'static Group, benchmark: &Benchmark) -> Result<Self> {
        let device = if benchmark.place == Place::Cpu { Device::cpu() } else { Device::auto()? };
        ensure!(
            device.is_gpu() || benchmark.place != Place::Gpu,
            "it needs a GPU: {}",
            device.why_cpu().unwrap_or_default()
        );
        device.trim();
        Ok(Self { group, stream: device.stream()?, device })
    }

    /// The device's time for one of `repeats` rounds of what `queue` puts on the stream.
    pub fn time<T>(&self, repeats: u32, mut queue: impl FnMut() -> Result<T>) -> Result<Duration> {
        // The first round keeps the device busy while the host queues the others.
        queue()?;
        let start = self.stream.event()?;
        (0..repeats).try_for_each(|_| queue().map(drop))?;
        let elapsed = self.stream.event()?.since(&start)?;
        self.stream.synchronize()?;
        Ok(elapsed / repeats)
    }

    /// Queues a baseline, which gets the stream and the buffers' addresses, and gives a status.
    pub fn foreign<const N: usize>(
        &self,
        buffers: [Handle; N],
        queue: impl FnOnce(*mut c_void, [u64; N]) -> c_int,
    ) -> Result<()> {
        self.foreign_with_any(&buffers, |stream| {
            queue(stream, buffers.each_ref().map(Handle::address))
        })
    }

    /// As [`foreign`](Self::foreign), for a caller that takes the addresses itself.
    pub fn foreign_with_any(
        &self,
        buffers: &[Handle],
        queue: impl FnOnce(*mut c_void) -> c_int,
    ) -> Result<()> {
        let uses: Vec<_> = buffers.iter().map(|buffer| (buffer, Access::Write)).collect();
        let mut status = 0;
        let run = |cuda: raw::CudaStream| {
            status = queue(cuda.stream);
            Ok(())
        };
        // SAFETY: a baseline uses only the stream and the buffers that it is given.
        unsafe { raw::with_cuda(&self.stream, &uses, run) }?;
        check_status(status)
    }

    /// Queues the group's CUDA C++ function `int name(cudaStream_t, void *const *buffers, size_t n)`.
    pub fn baseline<const N: usize>(
        &self,
        name: &str,
    ) -> Result<impl Fn([Handle; N], usize) -> Result<()>> {
        // SAFETY: that is the signature of every baseline that is looked up this way.
        let function: unsafe extern "C" fn(*mut c_void, *const u64, usize) -> c_int =
            unsafe { self.baselines()?.function(name) }?;
        Ok(move |buffers, n| {
            // SAFETY: each benchmark passes the buffers and the size that its baseline expects.
            self.foreign(buffers, |stream, addresses| unsafe {
                function(stream, addresses.as_ptr(), n)
            })
        })
    }
    /// The group's CUDA C++ baselines, built on first use.
    pub fn baselines(&self) -> Result<Baselines> {
        let source = self.group.cuda.as_ref().ok_or("this group has no CUDA C++ source")?;
        Baselines::load(self.group.name, source)
    }
}

/// Fails the benchmark with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+).into());
        }
    }};
}
pub(crate) use ensure;
