//! What the passes need to know of a function. None of this changes what it does.

mod conditions;
mod flow;
mod induction;
mod inputs;
mod interval;
mod ranges;
mod sums;

pub use conditions::{Comparison, comparison, conjuncts};
pub use flow::{Flow, Loop};
pub use induction::{Induction, Progression, Test, root};
pub use inputs::Inputs;
pub use interval::Range;
pub use ranges::Ranges;
pub use sums::Sum;
