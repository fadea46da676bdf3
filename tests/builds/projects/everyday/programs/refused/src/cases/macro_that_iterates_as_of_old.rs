//! Cause: edition 2018
//! Chain: fill, value

fn value(i: u32) -> u64 {
    edition_2018::bytes_of_items!([1, i as u8]) // The culprit of macro_that_iterates_as_of_old.
}
