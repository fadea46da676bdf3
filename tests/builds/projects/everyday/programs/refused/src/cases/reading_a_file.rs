//! Cause: file system
//! Chain: fill, value, calibration, stored_bytes

fn stored_bytes() -> u64 {
    std::fs::metadata("calibration.bin").map_or(0, |it| it.len()) // The culprit of reading_a_file.
}

fn calibration(i: u32) -> u64 {
    stored_bytes() + u64::from(i)
}

fn value(i: u32) -> u64 {
    calibration(i)
}
