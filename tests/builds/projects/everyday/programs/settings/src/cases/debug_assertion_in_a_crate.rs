use check::Ending;

fn value(i: u32) -> u64 {
    tables::small(i).into()
}

pub fn run() {
    assert_eq!(check::compare!(fill, value) == Ending::Panicked, cfg!(debug_assertions));
}
