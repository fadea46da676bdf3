//! Asks the host's compiler which instances of open kernels a crate launches.
//!
//! The README beside this file follows an instance from its launch to its PTX.

mod public_path;
mod signatures;
mod survey;

pub use public_path::public_path;
pub use signatures::Signature;
pub use survey::{Capture, Instance, Survey};

/// The prefix of the name that marks the text of a `closure!`. The closure's key follows.
pub const CLOSURE_MARK: &str = "__warplend_closure_";
/// The prefix of the name of an open kernel's generic struct. Each type of that struct stands for
/// one instance.
pub const KERNEL_STRUCT: &str = "__WarplendKernel";
/// Stands for the instance's type in an entry point.
pub const INSTANCE_TYPE: &str = "__WarplendInstance";
