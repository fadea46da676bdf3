//! Floating-point functions inside kernels.
//!
//! On the CPU a kernel calls the methods of `std`. On the GPU, where there is only `core`,
//! `methods` adds the same ones to `f32` and `f64`.

#[cfg(target_arch = "nvptx64")]
mod elementary;
#[cfg(target_arch = "nvptx64")]
mod methods;

mod extra;
mod narrow;

pub use extra::FloatExt;
pub use narrow::HalfBits;
