//! Smooths a ring of samples, and counts the results into bins.
//!
//! It shows an `Arena`: shared memory whose size the host chooses, and which a kernel can use for
//! one type after another. Here the same bytes hold floats first, and then counters.
//!
//! Run it with `cargo run --release --bin arena`.

use warplend::prelude::*;

/// The launch is a single block, with a thread for each sample.
const SAMPLES: usize = 128;
const BINS: usize = 4;

/// The mean of a sample and the next one round the ring.
fn smoothed(samples: Shared<[f32]>, i: usize) -> f32 {
    let next = (i + 1) % samples.len();
    (samples.get(i) + samples.get(next)) / 2.0
}

#[kernel(block = SAMPLES)]
fn smooth_and_count(t: Thread, x: &[f32], arena: Arena, counts: Disjoint<u32>) {
    let me = t.local_index();

    let samples = arena.view::<f32>(0, SAMPLES);
    samples.set(me, x[me]);
    // Each thread reads a sample that its neighbour writes.
    t.sync_block();
    let value = smoothed(samples, me);
    // The bins overwrite the samples, so all threads must have finished reading those.
    t.sync_block();

    let bins = arena.view::<u32>(0, counts.len());
    if me < bins.len() {
        bins.set(me, 0);
    }
    t.sync_block();
    // Many threads meet in one bin, so the addition is atomic.
    bins.fetch_add(value as usize % bins.len(), 1);
    t.sync_block();

    for (bin, count) in counts.each(t) {
        *count = bins.get(bin);
    }
}

fn main() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let x: Vec<f32> = (0..SAMPLES).map(|i| i as f32).collect();
    let mut counts = [0; BINS];

    // For an `Arena`, the host passes its size. The samples need more room than the bins.
    let arena_bytes = SAMPLES * size_of::<f32>();
    smooth_and_count(&stream, SAMPLES, &x, arena_bytes, &mut counts)?.wait()?;

    assert_eq!(counts, [(SAMPLES / BINS) as u32; BINS]);
    println!("the bins hold {counts:?}");
    Ok(())
}
