//! An error as bytes: a number for its kind, or zero for none, and then its text.

use warplend::raw::untold_error;
use warplend::{Error, ErrorKind, Result};

/// A longer text is cut.
pub const MOST_BYTES: usize = 2048;

/// Any other kind becomes the first. `Fault` would say that the reader's own device is lost.
const KINDS: [ErrorKind; 8] = [
    ErrorKind::Driver,
    ErrorKind::InvalidInput,
    ErrorKind::OutOfMemory,
    ErrorKind::Unavailable,
    ErrorKind::Unsupported,
    ErrorKind::KernelPanic,
    ErrorKind::Check,
    ErrorKind::Cancelled,
];
const PREFIX: &str = "on rank ";

/// An error that came from a third rank keeps that rank's name.
pub fn write(failure: Option<&Error>, rank: usize) -> Vec<u8> {
    let Some(error) = failure else { return vec![0] };
    let kind = KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0);
    let text = error.to_string();
    let text = if text.starts_with(PREFIX) { text } else { format!("{PREFIX}{rank}: {text}") };
    [kind as u8 + 1].into_iter().chain(text.bytes()).take(MOST_BYTES).collect()
}

/// Zeros may follow the text.
pub fn read(notice: &[u8]) -> Result<()> {
    let Some(kind) = notice[0].checked_sub(1) else { return Ok(()) };
    let text = String::from_utf8_lossy(&notice[1..]);
    Err(untold_error(KINDS[kind as usize], text.trim_end_matches('\0').into()))
}
