use warplend::prelude::*;

fn rand() -> i32 {
    4
}

#[kernel]
pub fn k(y: Cells<i32>) {
    y.set(0, abs(y.get(0)) + rand());
}

fn abs(x: i32) -> i32 {
    x.abs()
}

fn main() {}
