//! One block of shared memory serves two phases, first as floats and then as counters.

use warplend::prelude::*;

fn smoothed(samples: Shared<[f32]>, i: usize) -> f32 {
    (samples.get(i) + samples.get((i + 1) % samples.len())) / 2.0
}

#[kernel(block = 128)]
fn smooth_and_count(t: Thread, x: &[f32], arena: Arena, counts: Disjoint<u32>) {
    let (me, samples) = (t.local_index(), arena.view::<f32>(0, 128));
    samples.set(me, x[me]);
    t.sync_block();
    let value = smoothed(samples, me);
    t.sync_block();

    let bins = arena.view::<u32>(0, counts.len());
    if me < bins.len() {
        bins.set(me, 0);
    }
    t.sync_block();
    bins.fetch_add(value as usize % bins.len(), 1);
    t.sync_block();
    counts.each(t).for_each(|(bin, count)| *count = bins.get(bin));
}

fn main() -> warplend::Result<()> {
    let (x, mut counts) = (Vec::from_iter((0..128).map(|i| i as f32)), [0; 4]);
    smooth_and_count(&Device::auto()?.stream()?, 128, &x, 128 * size_of::<f32>(), &mut counts)?
        .wait()?;
    assert_eq!(counts, [32; 4]);
    println!("the bins hold {counts:?}");
    Ok(())
}
