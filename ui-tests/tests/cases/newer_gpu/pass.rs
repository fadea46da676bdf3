use warplend::prelude::*;

#[kernel(arch = "sm_90a")]
pub fn k(t: Thread) {
    warplend::hardware::Cluster::of(t).sync();
}

fn main() {}
