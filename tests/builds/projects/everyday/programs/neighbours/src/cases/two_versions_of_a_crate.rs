fn value(i: u32) -> u64 {
    old_units::per_metre() * u64::from(i) + units::per_metre()
}
