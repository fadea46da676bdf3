fn value(i: u32) -> u64 {
    own_library::grid::neighbour(&[i; 64], i as usize).into()
}

pub fn run() {
    assert_eq!(check::compare!(fill, value), check::Ending::Panicked);
}
