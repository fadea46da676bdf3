fn cube(i: u32) -> u64 {
    u64::from(i).pow(3)
}

toolkit::tabulate!(cubes, cube);

pub fn run() {
    assert_eq!(check::compare!(cubes, |i| cube(i) + 2 * u64::from(i)), check::Ending::Returned);
}
