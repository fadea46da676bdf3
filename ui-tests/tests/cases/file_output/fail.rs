use warplend::prelude::*;

#[kernel]
pub fn k(x: f32) {
    let _ = std::fs::write("log", x.to_le_bytes());
}

fn main() {}
