use warplend::prelude::*;

#[kernel]
fn squares(t: Thread, out: Cells<u64>) {
    toolkit::store_square(t, out);
}

pub fn run() {
    assert_eq!(check::compare!(squares, |i| u64::from(i + i * i)), check::Ending::Returned);
}
