//! If the import is lost, `MAIN_SEPARATOR` is a variable that matches everything.

use std::path::*;

fn value(i: u32) -> u64 {
    match char::from(i as u8) {
        MAIN_SEPARATOR => 111,
        _ => 222,
    }
}
