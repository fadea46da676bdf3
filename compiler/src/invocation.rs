//! The rustc command line that this process was started with.

use crate::Error;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// The host build that a kernel is part of.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Invocation {
    /// The crate's name.
    pub crate_name: String,
    /// The crate's root file as rustc names it; `None` if the source comes from standard input.
    pub root: Option<PathBuf>,
    /// What relative paths start from.
    pub directory: PathBuf,
    /// Such as `2024`.
    pub edition: String,
    /// Every `cfg` that holds on the host, built-in ones too.
    pub host_cfg: BTreeSet<(String, Option<String>)>,
    /// Every `cfg` that holds in the device build: the host's, but for `target_arch`,
    /// `target_feature` and the like.
    pub device_cfg: BTreeSet<(String, Option<String>)>,
    /// The names of the crates that the host build may use.
    pub externs: Vec<String>,
    /// The names of the crates that the device build may use: `core`, `std` (which is `core`
    /// there), `warplend` under each of its names, and the listed device dependencies.
    pub device_externs: Vec<String>,
}

impl Invocation {
    /// The build running in this process; `None` if it makes no code.
    pub(crate) fn current() -> Result<Option<&'static Self>, Error> {
        Ok(None)
    }
}
