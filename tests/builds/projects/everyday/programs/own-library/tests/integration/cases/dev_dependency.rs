fn value(i: u32) -> u64 {
    physics::drag(i as f32) as u64
}
