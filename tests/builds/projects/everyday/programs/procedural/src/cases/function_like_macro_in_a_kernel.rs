use warplend::prelude::*;

#[kernel]
fn squares(t: Thread, out: Disjoint<u64>) {
    out.each(t).for_each(|(i, out)| *out = attributes::squares!(8)[i % 8]);
}

pub fn run() {
    assert_eq!(check::compare!(squares, |i| u64::from(i % 8).pow(2)), check::Ending::Returned);
}
