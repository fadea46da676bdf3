//! The macro's `scale` and its caller's are two variables.

use warplend::prelude::*;

macro_rules! scaled_kernel {
    ($name:ident, |$argument:ident| $result:expr) => {
        #[kernel]
        fn $name(t: Thread, out: Disjoint<u32>) {
            for (i, out) in out.each(t) {
                let $argument = i as u32;
                let scale = 1000;
                *out = scale + $result;
            }
        }
    };
}
scaled_kernel!(scaled, |scale| 3 * scale);

pub fn run() {
    assert_eq!(check::compare!(scaled, |i| 1000 + 3 * i), check::Ending::Returned);
}
