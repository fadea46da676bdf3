use warplend::prelude::*;

trait Number: Pod + Send + Sync + std::fmt::Debug {
    type Wide: Copy + 'static;
    fn of(i: u32, wide: Self::Wide) -> Self;
    fn abs(self) -> Self;
}

impl Number for f32 {
    type Wide = f64;
    fn of(i: u32, wide: f64) -> Self {
        (f64::from(i) - wide) as f32
    }
    // Generic code calls this, and code that knows the type calls the inherent method.
    fn abs(self) -> Self {
        self * self
    }
}

#[derive(Clone, Copy)]
struct Ramp<T: Number>(T::Wide);

impl<T: Number> Ramp<T> {
    const SHIFT: u32 = 1;

    fn compare<'h, const N: u32>(self, _host_only: &impl Queue<'h>, other: f32)
    where
        T: std::ops::Add<f32, Output = T>,
    {
        let index = closure!(|i: u32| i * N + Self::SHIFT);
        let value = closure!(|i| T::of(index(i), self.0).abs() + other.abs());
        let ending = check::compare!(algorithms::tabulate, value, value = value);
        assert_eq!(ending, check::Ending::Returned);
    }
}

pub fn run() {
    Ramp::<f32>(9.0).compare::<3>(&Device::cpu().stream().unwrap(), -5.0);
}
