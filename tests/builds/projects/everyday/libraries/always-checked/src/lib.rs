//! The workspace's manifest turns this package's checks on, whatever the profile.

/// Inlined, it would take on the checks of its caller.
#[inline(never)]
pub fn successor(x: u8) -> u8 {
    x + 1
}

pub const ASSERTS: bool = cfg!(debug_assertions);
