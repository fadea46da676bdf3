use attributes::scaled;

#[scaled(3)]
fn value(i: u32) -> u64 {
    u64::from(i) + 1
}
