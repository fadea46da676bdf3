fn value(_: u32) -> u64 {
    if tables::IS_NATIVE { 111 } else { 222 }
}
