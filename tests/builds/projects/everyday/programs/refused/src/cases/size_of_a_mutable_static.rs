//! Cause: `BUFFER` is mutable
//! Chain: fill, value
//! This may also work.

static mut BUFFER: [u8; 64] = [0; 64];

fn size_of_target<T>(_: *const T) -> usize {
    size_of::<T>()
}

fn value(_: u32) -> u64 {
    size_of_target(&raw const BUFFER) as u64 // The culprit of size_of_a_mutable_static.
}
