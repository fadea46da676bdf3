use warplend::prelude::*;

#[kernel(instances(T = [f32]))]
pub fn k<T: Pod, U: Pod>(_x: &[T], _y: &[U]) {}

fn main() {}
