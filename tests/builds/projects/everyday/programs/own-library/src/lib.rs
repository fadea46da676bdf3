//! A package's library, in which what kernels use stands beside what they cannot.

pub mod grid;
pub mod host;
mod particle;

pub use particle::Particle;

pub const RK4_STAGES: u64 = 444;
pub static PRIMES: [u16; 8] = [2, 3, 5, 7, 11, 13, 17, 19];

pub mod cell {
    pub const FLUID: u32 = 0;
    pub const WALL: u32 = 1;
}

pub fn double(x: u32) -> u32 {
    2 * x
}

pub fn apply_twice<T>(step: impl Fn(T) -> T, start: T) -> T {
    step(step(start))
}

#[macro_export]
macro_rules! quadruple {
    ($x:expr) => {
        $crate::double($crate::double($x))
    };
}
