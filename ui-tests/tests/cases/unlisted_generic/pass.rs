use warplend::prelude::*;

#[kernel(instances(T = [f32], U = [u8]))]
pub fn k<T: Pod, U: Pod>(_x: &[T], _y: &[U]) {}

fn main() {}
