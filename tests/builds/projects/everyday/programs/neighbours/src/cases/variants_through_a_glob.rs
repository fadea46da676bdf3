//! If the glob is lost, `Solid` is a variable that matches everything.

use physics::Phase::{self, *};

fn value(i: u32) -> u64 {
    match Phase::at(i) {
        Solid => 111,
        Liquid => 222,
        Gas => 333,
    }
}
