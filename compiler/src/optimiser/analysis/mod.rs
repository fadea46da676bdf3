//! What the passes need to know of a function. None of this changes what it does.

mod conditions;
mod flow;
mod induction;
mod inputs;
mod ranges;
mod sums;

pub use conditions::{Comparison, comparison, conjuncts};
pub use flow::{Flow, Loop};
pub use induction::{Induction, Progression, Test, root};
pub use inputs::Inputs;
pub use ranges::{Range, Ranges};
pub use sums::Sum;
