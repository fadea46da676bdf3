fn value(i: u32) -> u64 {
    numbers::LIGHT * u64::from(i)
}
