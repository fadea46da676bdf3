fn value(i: u32) -> u64 {
    with_alloc::drag(i as f32) as u64
}
