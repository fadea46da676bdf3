//! Compiles warplend kernels from Rust to PTX.
//!
//! This crate serves `#[kernel]` and `cargo warplend`. Its interface changes with them, so depend
//! on `warplend` instead.

mod diagnostic;
mod error;
mod invocation;
pub mod param_impl;
pub mod param_kind;
mod reach;
mod request;

pub use diagnostic::Diagnostic;
pub use error::{Error, Site};
pub use invocation::Invocation;
pub use reach::DeviceSource;
pub use request::{Entry, Module, Options, Output, Request};

/// Compiles one kernel of the crate that rustc is building in this process.
pub fn compile(request: &Request) -> Result<Output, Error> {
    if let Some(invocation) = Invocation::current()? {
        reach::extract(invocation, request)?.repair(&[]);
    }
    Ok(Output::Skipped)
}

/// The name by which the crate being built knows `warplend`.
pub fn runtime_crate_name() -> String {
    "warplend".to_owned()
}
