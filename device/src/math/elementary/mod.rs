//! The GPU's elementary functions, where `libm` would use the stack, `f64` or no fused multiply-add.
//!
//! But for the exponentials of `f32`, they are made of exactly rounded operations only, so they give
//! the same bits anywhere, and the tests measure them without a GPU. Each polynomial is a weighted minimax fit of the relative
//! error, with its coefficients in ascending order.

mod exponential;
mod hypot;
mod logarithm;
mod real;
mod trigonometry;

pub use exponential::{exp, exp2, exp2f, expf, tanh};
pub use hypot::hypot;
pub use logarithm::{ln, log2, log10};
pub use trigonometry::{acos, asin, cos, sin, sin_cos, tan};
