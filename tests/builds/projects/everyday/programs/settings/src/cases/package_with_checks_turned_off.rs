fn value(i: u32) -> u64 {
    never_checked::scramble(i).into()
}
