use warplend::prelude::*;

#[kernel(instances(T = [f32]))]
pub fn k<T: Pod>(_x: &[T]) {}

fn main() {}
