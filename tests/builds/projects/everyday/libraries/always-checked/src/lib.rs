//! The workspace's manifest turns this package's checks on, whatever the profile.

pub fn successor(x: u8) -> u8 {
    x + 1
}

pub const ASSERTS: bool = cfg!(debug_assertions);
