//! Compiles warplend kernels from Rust to PTX.
//!
//! This crate serves `#[kernel]` and `cargo warplend`. Its interface changes with them, so depend
//! on `warplend` instead.
#![doc(hidden)]

pub mod cache;
mod child;
mod dependencies;
mod diagnostic;
mod embedded;
mod error;
mod invocation;
mod ir;
mod kernel;
pub mod param_impl;
pub mod param_kind;
mod ptx;
mod reach;
mod request;
mod sysroot;
mod toolchain;

pub use embedded::{Embedded, embedded_kernels};
pub use error::{Error, Site};
use invocation::Invocation;
pub use invocation::runtime_crate_name;
pub use request::{Entry, Module, Options, Output, Request};
pub use toolchain::Toolchain;

/// Compiles one kernel of the crate that rustc is building in this process.
pub fn compile(request: &Request) -> Result<Output, Error> {
    match Invocation::current()? {
        Some(invocation) => kernel::compile(invocation, request).map(Output::Built),
        None => Ok(Output::Skipped),
    }
}

/// Makes sure that the `rustc` on the path can compile kernels, and gives its library's sources.
pub fn setup() -> Result<std::path::PathBuf, Error> {
    Toolchain::on_path()?.install_sources()
}
