fn value(i: u32) -> u64 {
    own_library::double(i).into()
}
