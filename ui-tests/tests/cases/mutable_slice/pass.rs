use warplend::prelude::*;

#[kernel]
pub fn k(_y: Disjoint<f32>) {}

fn main() {}
