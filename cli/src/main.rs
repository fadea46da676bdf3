//! Checks and prepares a machine for warplend.
fn main() {}
