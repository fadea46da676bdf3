use warplend::prelude::*;

#[kernel]
pub fn k(_name: &[u8]) {}

fn main() {}
