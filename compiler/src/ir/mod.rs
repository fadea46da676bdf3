//! Reading and mending a kernel's LLVM IR, as text.

mod calls;
mod cycles;
mod fields;
mod llvm;
mod lowering;
mod mend;
mod metadata;
mod types;

pub use calls::{path_to, steps_to};
pub use fields::{BUNDLE_FIELD, Field, Types, VALUE_FIELD};
pub use llvm::{Backend, Passes};
pub use lowering::{lower, needed_helpers};
pub use mend::{emit, mend};
pub use types::{Definition, TYPE_PROBE, definitions};

/// Whether `symbol` is a variable that is not constant.
pub fn is_mutable(ir: &str, symbol: &str) -> bool {
    mutable_variables(ir).any(|(name, _)| name == symbol)
}

/// The variables that a module defines and that are not constant, each with whether other modules
/// can name it.
pub fn mutable_variables(ir: &str) -> impl Iterator<Item = (&str, bool)> {
    ir.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix('@')?.split_once(" = ")?;
        let kind = rest.split(' ').find(|word| matches!(*word, "global" | "constant"))?;
        let linkage = rest.split(' ').next()?;
        let is_defined = !matches!(linkage, "external" | "appending");
        (kind == "global" && is_defined)
            .then_some((name.trim_matches('"'), !matches!(linkage, "internal" | "private")))
    })
}
