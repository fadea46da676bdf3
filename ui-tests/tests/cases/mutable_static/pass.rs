use warplend::prelude::*;

static LIMIT: u32 = 1;

#[kernel]
pub fn k(y: Cells<usize>) {
    y.set(0, std::ptr::from_ref(&LIMIT).addr());
}

fn main() {}
