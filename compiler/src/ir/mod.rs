//! Reading and mending a kernel's LLVM IR, as text.

mod calls;
mod cycles;
mod llvm;
mod lowering;
mod mend;

pub use calls::path_to;
pub use lowering::needed_helpers;
pub use mend::mend;

/// Whether `symbol` is a variable that is not constant.
pub fn is_mutable(ir: &str, symbol: &str) -> bool {
    let definition = ir
        .lines()
        .find_map(|line| line.strip_prefix('@')?.strip_prefix(symbol)?.strip_prefix(" = "));
    definition.is_some_and(|rest| {
        rest.split(' ').find(|word| matches!(*word, "global" | "constant")) == Some("global")
    })
}
