use warplend::prelude::*;

#[kernel]
pub fn k<T: Pod>(_x: &[T]) {}

fn main() {}
