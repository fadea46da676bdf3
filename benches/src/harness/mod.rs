//! What all benchmarks share: the registry, the command line, timing, data and CUDA C++ baselines.
#![allow(dead_code, unused_imports)]

mod baseline;
mod command;
mod comparison;
pub mod data;
mod timing;

pub use baseline::{Baselines, CudaSource, check_status};
pub use command::main;
pub use comparison::{Comparison, Unit};
pub use timing::{Timing, interleave, measure, wall};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Related benchmarks, and the one CUDA C++ file that holds their baselines.
pub struct Group {
    pub name: &'static str,
    pub cuda: Option<CudaSource>,
    pub benchmarks: &'static [Benchmark],
}

pub struct Benchmark {
    name: &'static str,
    needs_gpu: bool,
    /// Gives one comparison for each case. The worst is the benchmark's figure.
    run: fn(&Context) -> Result<Vec<Comparison>>,
}

impl Benchmark {
    pub const fn gpu(name: &'static str, run: fn(&Context) -> Result<Vec<Comparison>>) -> Self {
        Self {
            name,
            needs_gpu: true,
            run,
        }
    }

    pub const fn cpu(name: &'static str, run: fn(&Context) -> Result<Vec<Comparison>>) -> Self {
        Self {
            name,
            needs_gpu: false,
            run,
        }
    }
}

/// What a benchmark runs on.
pub struct Context {
    group: &'static Group,
}

impl Context {
    /// The group's CUDA C++ baselines, built on first use.
    pub fn baselines(&self) -> Result<Baselines> {
        let source = self
            .group
            .cuda
            .as_ref()
            .ok_or("this group has no CUDA C++ source")?;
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
