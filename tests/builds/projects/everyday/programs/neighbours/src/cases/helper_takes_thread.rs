use warplend::prelude::*;

#[kernel]
fn indices(t: Thread, out: Disjoint<u64>) {
    out.each(t).for_each(|(_, out)| *out = toolkit::twice_index(t));
}

pub fn run() {
    assert_eq!(check::compare!(indices, |i| 2 * u64::from(i)), check::Ending::Returned);
}
