//! Launching a kernel.

mod arguments;
mod call;
mod constants;
mod inspect;
mod kernel;
pub mod requirements;
mod shape;
pub mod support;

pub(crate) use arguments::{Bind, BindOutput, Plain, host_input, host_output};
pub use arguments::{CellsOut, In, Out, ScalarIn, WriteOnly, write_only};
pub use call::Call;
pub use inspect::{Inspector, KernelInfo};
pub use kernel::{Kernel, Spec};
pub use shape::{Launch, Sides};
