fn value(i: u32) -> u64 {
    own_library::host::height(i) + own_library::RK4_STAGES
}
