fn value(i: u32) -> u64 {
    edition_2024::seen_in_else(i.into())
}
