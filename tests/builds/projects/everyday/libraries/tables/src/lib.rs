include!(concat!(env!("OUT_DIR"), "/cubes.rs"));

pub const SEED: &str = env!("TABLE_SEED");
pub const PATH: u64 = if cfg!(fast_path) { 111 } else { 222 };
pub const IS_NATIVE: bool = cfg!(native_target);

pub fn predecessor(x: u32) -> u32 {
    x - 1
}

pub fn small(x: u32) -> u32 {
    debug_assert!(x != 50, "fifty is too large");
    x
}
