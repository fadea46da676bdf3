use num_traits::{Float, NumCast, PrimInt};

fn length<T: Float>(x: T) -> T {
    (x * x + <T as NumCast>::from(2).unwrap()).sqrt().floor().max(T::one())
}

fn value(i: u32) -> u64 {
    length(i as f32) as u64 + length(i as f64).to_bits() + PrimInt::count_ones(i) as u64
}
