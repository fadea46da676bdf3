use derive_more::{Add, Deref, Display, From, Mul};

#[derive(Clone, Copy, Add, Mul, From, Deref, Display)]
#[display("{_0} m")]
struct Metres(f32);

fn value(i: u32) -> u64 {
    (Metres::from(i as f32) + Metres(2.0) * 3.0).to_bits().into()
}
