//! Finds the source that a kernel reaches.

use crate::{Diagnostic, Error, Invocation, Request};
use quote::quote;
use std::path::PathBuf;

/// The crate that the child compiler builds for one kernel.
///
/// The compiler adds `no_std`, the unstable features, the `cfg`s and the extern crates itself.
#[derive(Clone, Debug)]
pub struct DeviceSource {
    /// Which of `files` is the crate root.
    pub root: PathBuf,
    /// Each file's text, under the path by which the host's rustc names it.
    pub files: Vec<(PathBuf, String)>,
}

impl DeviceSource {
    /// Stubs or drops what failed to compile. True if it is worth trying again.
    pub(crate) fn repair(&mut self, _errors: &[Diagnostic]) -> bool {
        false
    }
}

/// The kernel and its glue.
pub(crate) fn extract(invocation: &Invocation, request: &Request) -> Result<DeviceSource, Error> {
    let runtime = quote::format_ident!("{}", crate::runtime_crate_name());
    let body = &request.body;
    let glue = request.entries.iter().map(|entry| &entry.glue);
    let text = quote!(use #runtime::prelude::*; #body #(#glue)*).to_string();
    let root = invocation.root.clone().unwrap_or_else(|| "kernel.rs".into());
    Ok(DeviceSource { files: vec![(root.clone(), text)], root })
}
