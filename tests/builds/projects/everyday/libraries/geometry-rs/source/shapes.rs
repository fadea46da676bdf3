pub use constants::prelude::*;

pub fn area(side: u32) -> u64 {
    u64::from(side * side) + constants::LIGHT
}
