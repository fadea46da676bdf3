use check::Ending;

fn value(i: u32) -> u64 {
    (i as u8 + 193).into()
}

pub fn run() {
    assert_eq!(check::compare!(fill, value) == Ending::Panicked, cfg!(debug_assertions));
}
