use itertools::{Itertools, iproduct};

fn value(i: u32) -> u64 {
    let steps: u32 = (0..i).map(|k| k * k % 7).dedup().tuple_windows().map(|(a, b)| a * b).sum();
    u64::from(steps) + iproduct!(0..i % 4, 0..3u32).map(|(a, b)| u64::from(a + b)).sum::<u64>()
}
