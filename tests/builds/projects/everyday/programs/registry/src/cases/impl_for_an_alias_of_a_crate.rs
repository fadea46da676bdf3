struct Seconds(f64);

impl From<f32> for Seconds {
    fn from(seconds: f32) -> Self {
        Self(seconds.into())
    }
}

impl From<libc::c_double> for Seconds {
    fn from(seconds: f64) -> Self {
        Self(seconds)
    }
}

fn value(i: u32) -> u64 {
    (Seconds::from(0.1).0 * f64::from(i)).to_bits()
}
