//! Launching a kernel.

mod arguments;
mod call;
pub mod open;
pub mod requirements;
mod shape;
pub mod support;
mod tensor_map;

pub use arguments::{CellsOut, In, Out, ScalarIn, WriteOnly, write_only};
pub use call::Call;
pub use shape::{Extents, Launch, Sides};
pub use tensor_map::{Tiled, TiledMut};
