use warplend::prelude::*;

fn helper(n: usize) -> usize {
    [0; 4].len() + n
}

#[kernel]
pub fn k(n: usize, y: Cells<usize>) {
    y.set(0, helper(n));
}

fn main() {}
