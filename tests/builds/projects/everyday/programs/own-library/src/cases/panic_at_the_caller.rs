fn value(i: u32) -> u64 {
    own_library::grid::require(i != 7);
    i.into()
}

pub fn run() {
    assert_eq!(check::compare!(fill, value), check::Ending::Panicked);
}
