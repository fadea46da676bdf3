//! Times a plainly written kernel, with exact and with fused arithmetic, against its twin in CUDA C++.
//!
//! These benchmarks measure the compiler, so their kernels must never be tuned.

mod agreement;
pub mod inputs;
mod rows;

use std::ffi::{c_int, c_void};

use warplend::prelude::*;
use warplend::raw::Handle;

use crate::harness::{Context, Result, Timing, take_turns};

pub use agreement::{Output, check_agreement};
pub use rows::Application;
pub(crate) use rows::group;

#[derive(Clone, Copy, Debug)]
pub enum Math {
    /// The default, which gives the CPU's bits.
    Exact,
    /// `fused_math`, which is what nvcc does.
    Fused,
}

/// CUDA's `float4`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Float4 {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub w: f32,
}

/// Defines the kernel as it is written, and again with `fused_math` under the first name.
macro_rules! also_fused {
    ($fused:ident, #[kernel $(($($option:tt)*))?] fn $exact:ident $parameters:tt $body:tt) => {
        #[kernel $(($($option)*))?]
        fn $exact $parameters $body

        #[kernel(fused_math $(, $($option)*)?)]
        fn $fused $parameters $body
    };
}
pub(crate) use also_fused;

/// Launches the one of the two kernels that has this arithmetic.
macro_rules! either {
    ($math:expr, $exact:ident | $fused:ident, $arguments:tt) => {
        match $math {
            $crate::twins::Math::Exact => $exact $arguments,
            $crate::twins::Math::Fused => $fused $arguments,
        }
    };
}
pub(crate) use either;

#[derive(Clone, Copy)]
pub struct Times {
    exact: Timing,
    fused: Timing,
    twin: Timing,
}

/// A `TWIN` of the group's CUDA C++ file, with the inputs that it shares with our kernel.
pub struct Twin {
    name: &'static str,
    sizes: Vec<c_int>,
    inputs: Vec<Handle>,
    tolerance: f64,
}

impl Twin {
    pub fn new(
        name: &'static str,
        sizes: impl IntoIterator<Item = usize>,
        inputs: impl Into<Vec<Handle>>,
    ) -> Self {
        let sizes = sizes.into_iter().map(|size| size.try_into().expect("sizes fit an `int`"));
        Self { name, sizes: sizes.collect(), inputs: inputs.into(), tolerance: 2e-5 }
    }

    /// How far our results may be from the twin's, as a fraction of the largest of those.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    pub fn queue(&self, context: &Context, outputs: &[Handle]) -> Result<()> {
        // SAFETY: `TWIN` declares this signature.
        let function: unsafe extern "C" fn(*mut c_void, *const u64, *const c_int) -> c_int =
            unsafe { context.baselines()?.function(&format!("queue_{}", self.name)) }?;
        let buffers = [&self.inputs, outputs].concat();
        let addresses: Vec<_> = buffers.iter().map(Handle::address).collect();
        // SAFETY: each benchmark passes the buffers and the sizes that its twin expects.
        context.foreign_with_any(&buffers, |stream| unsafe {
            function(stream, addresses.as_ptr(), self.sizes.as_ptr())
        })
    }

    /// Checks both builds against the twin, then times all three. Each output has `len` elements.
    pub fn measure<T: Output, const N: usize>(
        &self,
        context: &Context,
        len: usize,
        launch: impl Fn(Math, &mut [DeviceBuffer<T>; N]) -> warplend::Result<Completion<'static>>,
    ) -> Result<Times> {
        let zeros = || -> Result<[DeviceBuffer<T>; N]> {
            let buffers: warplend::Result<Vec<_>> =
                (0..N).map(|_| context.stream.zeros(len)).collect();
            Ok(buffers?.try_into().unwrap_or_else(|_| unreachable!("there are N")))
        };
        let expected = zeros()?;
        let handles = expected.each_ref().map(DeviceBuffer::handle);
        self.queue(context, &handles)?;
        let checked = |math| -> Result<_> {
            let mut outputs = zeros()?;
            launch(math, &mut outputs)?;
            for (ours, expected) in outputs.iter().zip(&expected) {
                check_agreement(&context.stream, ours, expected, self.tolerance)
                    .map_err(|error| format!("{}, {math:?}: {error}", self.name))?;
            }
            Ok(outputs)
        };
        let (mut exact, mut fused) = (checked(Math::Exact)?, checked(Math::Fused)?);
        let [exact, fused, twin] = take_turns([
            &mut || context.time(2, || Ok(launch(Math::Exact, &mut exact)?)),
            &mut || context.time(2, || Ok(launch(Math::Fused, &mut fused)?)),
            &mut || context.time(2, || self.queue(context, &handles)),
        ])?;
        Ok(Times { exact, fused, twin })
    }
}
