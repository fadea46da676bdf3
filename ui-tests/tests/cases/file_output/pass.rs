use warplend::prelude::*;

#[kernel]
pub fn k(x: f32) {
    println!("{x}");
}

fn main() {}
