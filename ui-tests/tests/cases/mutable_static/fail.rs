use warplend::prelude::*;

static LIMIT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(1);

#[kernel]
pub fn k(y: Cells<usize>) {
    y.set(0, std::ptr::from_ref(&LIMIT).addr());
}

fn main() {}
