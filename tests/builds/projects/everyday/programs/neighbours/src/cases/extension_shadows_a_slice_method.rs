//! Nothing here names the trait or its crate, but for the import.

use extensions::prelude::*;

fn value(i: u32) -> u64 {
    [i; 5].len() as u64
}
