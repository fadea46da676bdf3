macro_rules! assert_odd {
    ($number:expr) => {
        assert_eq!($number % 2, 1)
    };
}

fn value(i: u32) -> u64 {
    let energy = 2 * u64::from(i);
    energy + 1
}

#[test]
fn energy() {
    assert_odd!(value(3));
}
