//! Chain: fill, value
//! This may also work.

const STEPS: [Option<fn(&warplend::Stream)>; 2] = [None; 2]; // The culprit of length_of_a_table_of_the_host.

fn value(i: u32) -> u64 {
    STEPS.len() as u64 + u64::from(i)
}
