//! Cause: `CALLS` is mutable
//! Chain: fill, value

use std::sync::atomic::{AtomicU64, Ordering};

static CALLS: AtomicU64 = AtomicU64::new(0);

fn value(_: u32) -> u64 {
    CALLS.fetch_add(1, Ordering::Relaxed) // The culprit of counter_in_a_static.
}
