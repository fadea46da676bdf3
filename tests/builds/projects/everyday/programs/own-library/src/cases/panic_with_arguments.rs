fn value(i: u32) -> u64 {
    own_library::grid::checked_depth(i).into()
}

pub fn run() {
    assert_eq!(check::compare!(fill, value), check::Ending::Panicked);
}
