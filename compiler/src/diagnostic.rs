//! Errors of the child compiler, read from its JSON output.

use crate::Site;

/// One error of the device build.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The headline.
    pub message: String,
    /// Such as `E0425`.
    pub code: Option<String>,
    /// The primary span first, then the macro calls it was expanded from (innermost first), then
    /// other spans and those of the notes. Only places in the device source are listed, under the
    /// paths of [`DeviceSource::files`](crate::DeviceSource::files).
    pub sites: Vec<Site>,
    /// The whole text, as rustc would print it.
    pub rendered: String,
}
