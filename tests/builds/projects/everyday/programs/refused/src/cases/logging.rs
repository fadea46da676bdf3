//! Cause: `log::
//! Chain: fill, value, clamped

fn clamped(i: u32) -> u32 {
    if i > 1000 {
        log::warn!("{i} is large"); // The culprit of logging.
    }
    i.min(1000)
}

fn value(i: u32) -> u64 {
    clamped(i).into()
}
