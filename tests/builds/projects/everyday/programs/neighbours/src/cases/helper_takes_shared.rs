use warplend::prelude::*;

#[kernel(block = 32)]
fn staged(t: Thread, tile: Shared<[u64; 32]>, out: Disjoint<u64>) {
    out.each(t).for_each(|(i, out)| *out = toolkit::through_shared(t, tile, i as u64));
}

pub fn run() {
    assert_eq!(check::compare!(staged, |i| u64::from(i + 1) * 3), check::Ending::Returned);
}
