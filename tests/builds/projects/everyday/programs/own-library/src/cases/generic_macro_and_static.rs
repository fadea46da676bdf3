use crate::engine::{PRIMES, apply_twice, quadruple};

fn value(i: u32) -> u64 {
    apply_twice(|x| quadruple!(x) + u32::from(PRIMES[x as usize % 8]), i).into()
}
