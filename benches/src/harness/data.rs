//! Seeded random inputs and checks of results, on all cores.

use std::fmt::Debug;

use fastrand::Rng;
use rayon::prelude::*;

use super::Result;

const CHUNK: usize = 1 << 16;

/// `len` values from `draw`. They depend on the seed alone, not on the number of cores.
pub fn random<T: Copy + Default + Send>(
    len: usize,
    seed: u64,
    draw: impl Fn(&mut Rng) -> T + Sync,
) -> Vec<T> {
    let mut values = vec![T::default(); len];
    values.par_chunks_mut(CHUNK).enumerate().for_each(|(index, chunk)| {
        let mut rng = Rng::with_seed((seed << 32) | index as u64).fork();
        chunk.fill_with(|| draw(&mut rng));
    });
    values
}

/// Uniform between -1 and 1.
pub fn uniform_f32(len: usize, seed: u64) -> Vec<f32> {
    random(len, seed, |rng| rng.f32() * 2.0 - 1.0)
}

/// Uniform between -1 and 1.
pub fn uniform_f64(len: usize, seed: u64) -> Vec<f64> {
    random(len, seed, |rng| rng.f64() * 2.0 - 1.0)
}

/// Fails at the first element that `is_right(index, value)` rejects.
pub fn check_each<T: Copy + Debug + Sync>(
    what: &str,
    values: &[T],
    is_right: impl Fn(usize, T) -> bool + Sync,
) -> Result<()> {
    let wrong = values.par_chunks(CHUNK).enumerate().find_map_first(|(index, chunk)| {
        (index * CHUNK..).zip(chunk).find(|&(i, &value)| !is_right(i, value))
    });
    match wrong {
        Some((i, value)) => Err(format!("{what}: element {i} is wrong: {value:?}").into()),
        None => Ok(()),
    }
}
