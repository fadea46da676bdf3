//! LLVM's IR, read from its text just far enough for the passes to change it.
//!
//! An instruction keeps its own text, with a gap for each operand. So what no pass knows is still
//! copied and printed as LLVM wrote it.

mod build;
mod function;
mod instruction;
mod layout;
mod module;
mod node;
mod text;

pub use build::Builder;
pub use function::{Function, Renaming};
pub use layout::size_of_type;
pub use module::Module;
pub use node::{Id, Node, Op, Predicate};
pub use text::global_names;
