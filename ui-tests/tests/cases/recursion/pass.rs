use warplend::prelude::*;

fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[kernel(stack = 4096)]
pub fn k(n: u32, y: Cells<u32>) {
    y.set(0, fibonacci(n));
}

fn main() {}
