trait Real {
    type Storage;
    const BITS: u64;
}

impl Real for f32 {
    type Storage = [f32; 8];
    const BITS: u64 = 24;
}

impl Real for f64 {
    type Storage = Vec<f64>;
    const BITS: u64 = 53;
}

fn bits<T: Real>(_: T, _: Option<&T::Storage>) -> u64 {
    T::BITS
}

fn value(i: u32) -> u64 {
    bits(0.1, None) + u64::from(i)
}
