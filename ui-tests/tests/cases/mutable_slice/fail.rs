use warplend::prelude::*;

#[kernel]
pub fn k(_y: &mut [f32]) {}

fn main() {}
