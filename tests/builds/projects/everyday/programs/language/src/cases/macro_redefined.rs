//! Each use sees the definition that is last above it.

macro_rules! base {
    () => {
        111
    };
}

const EARLY: u64 = base!();

macro_rules! base {
    () => {
        222
    };
}

fn value(_: u32) -> u64 {
    1000 * EARLY + base!()
}
