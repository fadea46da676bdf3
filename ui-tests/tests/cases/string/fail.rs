use warplend::prelude::*;

#[kernel]
pub fn k(_name: String) {}

fn main() {}
