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

/// Why a kernel could not be compiled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    /// The cause and the fix. It does not repeat `site`.
    pub message: String,
    /// The user's code at fault, where there is one.
    pub site: Option<Site>,
}

impl Error {
    /// An error that belongs to no line of the user's.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), site: None }
    }

    /// Points the error at the user's code.
    #[must_use]
    pub fn at(mut self, site: impl Into<Option<Site>>) -> Self {
        self.site = site.into();
        self
    }

    /// For `map_err`: "cannot `action` `path`: cause".
    pub(crate) fn io(action: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.site {
            Some(site) => write!(f, "{site}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}
