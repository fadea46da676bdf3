fn value(i: u32) -> u64 {
    never_checked::scramble(i).into()
}

/// Either ending will do, if it is the host's: one build turns the checks on with `--config`.
pub fn run() {
    check::compare!(fill, value);
}
