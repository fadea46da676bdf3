#[cfg_attr(unix, attributes::scaled(5))]
fn value(i: u32) -> u64 {
    u64::from(i) + 1
}
