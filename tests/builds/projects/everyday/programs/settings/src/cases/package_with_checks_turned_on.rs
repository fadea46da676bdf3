fn value(i: u32) -> u64 {
    if always_checked::ASSERTS { always_checked::successor(i as u8 + 192).into() } else { 0 }
}

pub fn run() {
    assert_eq!(check::compare!(fill, value), check::Ending::Panicked);
}
