fn value(i: u32) -> u64 {
    optional_std::speed(i as f32).to_bits().into()
}
