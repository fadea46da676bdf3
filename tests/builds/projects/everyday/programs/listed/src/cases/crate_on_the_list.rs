fn value(i: u32) -> u64 {
    constants::LIGHT + u64::from(i)
}
