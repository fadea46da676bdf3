//! A typed builder of PTX, for the kernels that are written at run time.
//!
//! An operation on [`Register`]s or an [`Address`] gives an [`Instruction`] that lacks only its
//! destination. The [`Builder`] emits it, into a new register or an old one:
//!
//! ```text
//! let product = ptx.define(a * x);
//! ptx.set(sum, sum + product);
//! ```
//!
//! The types come from the user's expression, so they are values here. Whatever is given an operand
//! of the wrong type panics, in every build: that is a bug in the generator.

mod address;
mod builder;
mod instruction;
mod operand;
#[cfg(test)]
mod tests;

pub use address::Address;
pub use builder::{Builder, Label};
pub use instruction::{Comparison, Instruction};
pub use operand::{Operand, Register, Type};
