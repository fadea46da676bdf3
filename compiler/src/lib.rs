//! Compiles warplend kernels from Rust to PTX.
//!
//! This crate serves `#[kernel]` and `cargo warplend`. Its interface changes with them, so depend
//! on `warplend` instead.
#![doc(hidden)]

pub mod cache;
mod child;
mod diagnostic;
mod embedded;
mod error;
mod host;
mod instances;
mod ir;
mod kernel;
mod optimiser;
mod ptx;
mod reach;
mod request;
mod sysroot;
mod toolchain;

pub use embedded::{Embedded, embedded_kernels};
pub use error::{Error, Site, Step};
pub use host::{is_describing, is_expanding, manifest, runtime_crate_name};
pub use instances::{CLOSURE_MARK, INSTANCE_TYPE, Instance, KERNEL_STRUCT, Survey};
pub use ir::{BUNDLE_FIELD, Definition, Field, TYPE_PROBE, VALUE_FIELD};
pub use kernel::{
    Compiled, Failure, compile, compile_instances, definitions_on_gpu, definitions_on_host, places,
};
pub use reach::{Place, UNEXPANDED, kernel_mark, key_of};
pub use request::{Entry, Module, Options, Request};
pub use toolchain::Toolchain;

/// Makes sure that the `rustc` on the path can compile kernels, and gives its library's sources.
pub fn setup() -> Result<std::path::PathBuf, Error> {
    Toolchain::on_path()?.install_sources()
}
