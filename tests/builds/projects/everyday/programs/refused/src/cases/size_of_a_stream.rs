//! This may also work. A stand-in for the type must not give another size.

struct Session {
    stream: warplend::Stream,
    device: warplend::Device,
    steps: u8,
}

fn value(_: u32) -> u64 {
    size_of::<Session>() as u64
}
