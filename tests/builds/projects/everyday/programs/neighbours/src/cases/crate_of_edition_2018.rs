fn value(i: u32) -> u64 {
    edition_2018::captured_bytes(edition_2018::Pair(i, 1))
}
