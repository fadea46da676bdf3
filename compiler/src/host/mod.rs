//! What the host's build is: the crate being compiled, and each crate that it depends on.
//!
//! Nothing here resolves a manifest again. It reads what cargo really did, so features, patches,
//! vendored sources and offline builds need no care.

mod cargo_process;
mod dep_info;
mod invocation;
mod profile;
mod records;
mod settings;
mod unit;

pub use dep_info::DepInfo;
#[cfg(test)]
pub use invocation::Arguments;
pub use invocation::{
    DESCRIBING, EXPANDING, Invocation, is_describing, is_expanding, runtime_crate_name,
};
pub use settings::{has_fused_math, manifest};
pub use unit::{Artifact, Condition, Unit};
