//! Interprets PTX, so that a machine with no GPU can test what a GPU would run.
//!
//! Threads run one after another, each to its end. So there are no barriers and no warp operations,
//! and no race can show. Every access is checked for its bounds and alignment. Reaching an
//! instruction or a modifier that the simulator does not know is an error that names it.
//!
//! Results have the GPU's bits, except for `.approx` and `.full` instructions, which are computed
//! precisely, and the payloads of `f64` NaNs. Arithmetic rounds to nearest only, and is never fused.
//! An integer division by zero gives a value that is easy to recognise.
//!
//! [`Module::launch`] runs a kernel that warplend compiled, and [`Module::run`] any entry point:
//!
//! ```
//! use warplend_simulator::{Memory, Module, Shape};
//!
//! let module = Module::parse(
//!     ".entry square(.param .b64 data) {
//!         .reg .b32 %r<2>;
//!         .reg .b64 %rd<1>;
//!         ld.param.b64 %rd0, [data];
//!         mov.u32 %r0, %tid.x;
//!         mad.wide.u32 %rd0, %r0, 4, %rd0;
//!         mul.lo.u32 %r1, %r0, %r0;
//!         st.global.u32 [%rd0], %r1;
//!     }",
//! )?;
//! let mut memory = Memory::default();
//! let squares = memory.buffer(&[0u32; 4]);
//! module.run("square", Shape::linear(1, 4), &[squares.address()], &mut memory)?;
//! assert_eq!(memory.read(squares), [0, 1, 4, 9]);
//! # Ok::<(), warplend_simulator::Error>(())
//! ```

mod decode;
mod error;
mod execute;
mod instruction;
mod launch;
mod memory;
mod module;
mod parse;
#[cfg(test)]
mod tests;
mod types;

pub use error::{Error, Result};
pub use execute::Shape;
pub use launch::{Outcome, Panic};
pub use memory::{Buffer, Memory};
pub use module::Module;
