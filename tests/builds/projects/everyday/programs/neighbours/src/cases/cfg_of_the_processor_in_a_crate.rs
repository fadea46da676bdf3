fn value(i: u32) -> u64 {
    u64::from(i).next_multiple_of(edition_2018::LANES)
}
