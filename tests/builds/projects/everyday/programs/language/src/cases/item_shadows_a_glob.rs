//! If the module's own constant is lost, the glob's takes over.

mod defaults {
    pub const LIMIT: u64 = 111;
    pub const FLOOR: u64 = 5;
}

use defaults::*;

const LIMIT: u64 = size_of::<Vec<String>>() as u64;

fn value(i: u32) -> u64 {
    u64::from(i).clamp(FLOOR, LIMIT)
}
