//! If any glob is lost, `PUSH` is a variable that matches everything.

use shapes::*;

fn value(i: u32) -> u64 {
    match i % 4 {
        PUSH => 111,
        POP => 222,
        _ => 333,
    }
}
