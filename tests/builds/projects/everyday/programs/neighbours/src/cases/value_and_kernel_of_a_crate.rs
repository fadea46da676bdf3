use toolkit::Filter;
use warplend::prelude::*;

#[kernel]
fn filtered(t: Thread, filter: Filter, out: Disjoint<u64>) {
    out.each(t).for_each(|(i, out)| *out = filter.apply(i as u32) + 1);
}

pub fn run() {
    for filter in [Filter::Off, Filter::Threshold(9), Filter::Gain { factor: 70_000 }] {
        let ours = check::compare!(filtered, |i| filter.apply(i) + 1, value = filter);
        assert_eq!(ours, check::Ending::Returned);
        let theirs = check::compare!(toolkit::filtered, |i| filter.apply(i), value = filter);
        assert_eq!(theirs, check::Ending::Returned);
    }
}
