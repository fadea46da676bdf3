use warplend::prelude::*;

#[kernel]
pub fn k(t: Thread) {
    warplend::hardware::Cluster::of(t).sync();
}

fn main() {}
