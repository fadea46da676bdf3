//! The one error a failed device build gives.

use std::fmt;
use std::path::{Path, PathBuf};

/// A place in the user's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The file as rustc names it: absolute, or relative to rustc's working directory.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters, as in rustc's messages.
    pub column: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file.display(), self.line, self.column)
    }
}

/// One link of the chain from a kernel to what it cannot use.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// A function or another item.
    pub name: String,
    /// Where that item uses the next one.
    pub site: Site,
}

/// Why a kernel could not be compiled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    /// The cause and the fix.
    pub message: String,
    /// The way from the kernel to the code at fault; empty if no code is.
    pub chain: Vec<Step>,
    /// The host's build fails too, and its own message is the better one.
    pub fails_on_host: bool,
}

impl Error {
    /// An error that belongs to no line of the user's.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), chain: Vec::new(), fails_on_host: false }
    }

    /// For `map_err`: "cannot `action` `path`: cause".
    pub(crate) fn io(action: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for (index, Step { name, site }) in self.chain.iter().enumerate() {
            match self.chain.get(index + 1) {
                Some(next) => write!(f, "\n  {site}: `{name}` uses `{}`", next.name)?,
                None => write!(f, "\n  {site}: `{name}` does it here")?,
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
