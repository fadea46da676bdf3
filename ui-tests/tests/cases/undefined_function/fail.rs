use warplend::prelude::*;

unsafe extern "C" {
    safe fn rand() -> i32;
}

#[kernel]
pub fn k(y: Cells<i32>) {
    y.set(0, abs(y.get(0)) + rand());
}

fn abs(x: i32) -> i32 {
    x.abs()
}

fn main() {}
