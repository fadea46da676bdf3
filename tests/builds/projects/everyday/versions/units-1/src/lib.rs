pub fn per_metre() -> u64 {
    100
}
