//! Well-known application kernels, written plainly, against the same in CUDA C++.

// The kernels stay as their authors wrote them.
#![allow(clippy::excessive_precision, clippy::needless_range_loop, clippy::precedence)]

mod blackscholes;
mod conv2d;
mod lbm;
mod lj;
mod matmul;
mod nbody;
mod sha256;
mod stencil;

crate::twins::group! {
    "apps",
    "blackscholes" => blackscholes::measure,
    "stencil_flat" => stencil::measure_flat,
    "stencil_3d" => stencil::measure_3d,
    "lbm" => lbm::measure,
    "lj" => lj::measure,
    "nbody" => nbody::measure,
    "matmul" => matmul::measure,
    "conv2d" => conv2d::measure,
    "sha256" => sha256::measure,
}
