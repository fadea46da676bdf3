use warplend::prelude::*;

fn stash(_: Thread<'static>) {}

#[kernel]
pub fn k(t: Thread) {
    stash(t);
}

fn main() {}
