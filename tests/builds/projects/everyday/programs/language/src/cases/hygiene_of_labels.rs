//! The caller's `break 'search` leaves the caller's loop, and not the macro's.

use warplend::prelude::*;

macro_rules! counting_kernel {
    ($name:ident, $label:tt) => {
        #[kernel]
        fn $name(t: Thread, out: Disjoint<u32>) {
            for (i, out) in out.each(t) {
                *out = i as u32;
                $label: for _ in 0..3 {
                    'search: for _ in 0..3 {
                        *out += 100;
                        break $label;
                    }
                }
            }
        }
    };
}
counting_kernel!(counts, 'search);

pub fn run() {
    assert_eq!(check::compare!(counts, |i| i + 100), check::Ending::Returned);
}
