#![no_std]

pub const LIGHT: u64 = 30;

pub mod opcode {
    pub const PUSH: u32 = 1;
    pub const POP: u32 = 2;
}

pub mod prelude {
    pub use crate::opcode::*;
}
