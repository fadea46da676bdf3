//! `warplend-algorithms` against `std`, at awkward lengths, alignments and sizes of element.
//!
//! Each instance of a kernel takes time to build, so the tests share their closures.

mod combining;
mod elements;
mod failures;
mod maps;
mod searches;

use std::fmt::Debug;

use fastrand::Rng;
use warplend::prelude::*;
use warplend_tests::scaled;

fn random<T>(len: usize, seed: u64, mut draw: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut random = Rng::with_seed(seed << 32 | len as u64);
    (0..len).map(|_| draw(&mut random)).collect()
}

/// Around the edges of warps, stretches and tiles, and as many as the device has time for.
fn lengths<T>() -> Vec<usize> {
    let most = scaled(300_000, 100_000_000) / size_of::<T>().max(16);
    let edges = [0, 1, 2, 31, 32, 33, 128, 129, 511, 512, 1024, 2049, 4096, 8191, 8192, 8193];
    edges.into_iter().chain([131_072, 262_145]).filter(|&len| len < most).chain([most]).collect()
}

/// Checks that `actual` starts with `expected`, and that its rest is still zero.
#[track_caller]
fn assert_starts<T: Pod + PartialEq + Debug>(actual: &DeviceBuffer<T>, expected: &[T], case: &str) {
    let actual = actual.to_vec().unwrap();
    for (i, actual) in actual.iter().enumerate() {
        assert_eq!(*actual, expected.get(i).copied().unwrap_or(T::zeroed()), "{case}, at {i}");
    }
}
