use warplend::hardware::Cluster;
use warplend::prelude::*;

#[kernel(cooperative, cluster = 2, arch = "sm_90", block = 32)]
pub fn k(t: Thread) {
    if t.block_index() == 0 { Cluster::of(t).sync() } else { t.sync_block() }
}

fn main() {}
