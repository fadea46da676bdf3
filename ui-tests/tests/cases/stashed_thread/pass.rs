use warplend::prelude::*;

fn stash(_: Thread<'_>) {}

#[kernel]
pub fn k(t: Thread) {
    stash(t);
}

fn main() {}
