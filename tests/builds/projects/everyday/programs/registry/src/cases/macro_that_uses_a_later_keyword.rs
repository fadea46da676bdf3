fn value(i: u32) -> u64 {
    edition_2018::get_or!(None, edition_2018::draw!(edition_2018::Pair(i, 5)))
}
