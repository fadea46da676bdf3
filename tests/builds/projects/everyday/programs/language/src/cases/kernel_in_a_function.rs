//! The function's own constant hides the module's.

use warplend::prelude::*;

const STEP: u32 = 111;

pub fn run() {
    const STEP: u32 = 7;

    #[kernel]
    fn steps(t: Thread, out: Disjoint<u32>) {
        out.each(t).for_each(|(i, out)| *out = i as u32 * STEP);
    }

    assert_eq!(check::compare!(steps, |i| i * STEP), check::Ending::Returned);
}
