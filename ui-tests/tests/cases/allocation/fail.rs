use warplend::prelude::*;

fn helper(n: usize) -> usize {
    vec![1; n][n / 2] + n
}

#[kernel]
pub fn k(n: usize, y: Cells<usize>) {
    y.set(0, helper(n));
}

fn main() {}
