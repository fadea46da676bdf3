fn value(i: u32) -> u64 {
    units::version().bytes().cycle().nth(i as usize).map_or(0, u64::from)
}
