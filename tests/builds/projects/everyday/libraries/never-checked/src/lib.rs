//! The workspace's manifest turns this package's checks off, whatever the profile.

pub fn scramble(x: u32) -> u32 {
    debug_assert!(x < 10);
    x * 0x9E37_79B9
}
