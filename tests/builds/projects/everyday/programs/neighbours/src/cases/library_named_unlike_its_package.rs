fn value(i: u32) -> u64 {
    shapes::area(i)
}
