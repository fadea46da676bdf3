//! Times warplend against its baselines.
fn main() {}
