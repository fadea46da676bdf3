//! Cause: `thread_local!`
//! Chain: fill, value

thread_local!(static SEED: u64 = const { 7 });

fn value(i: u32) -> u64 {
    SEED.with(|seed| seed + u64::from(i)) // The culprit of thread_local.
}
