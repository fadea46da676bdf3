//! If the glob is lost, `FLUID` is a variable that matches everything.

use own_library::cell::*;

fn value(i: u32) -> u64 {
    match i % 3 {
        FLUID => 111,
        WALL => 222,
        _ => 333,
    }
}
