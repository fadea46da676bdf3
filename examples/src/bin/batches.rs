//! Eight batches on eight streams, against the same batches one after another.

use std::time::Instant;

use warplend::Result;
use warplend::prelude::*;

#[kernel]
fn increment(t: Thread, x: Disjoint<u32>) {
    x.each(t).for_each(|(_, x)| *x += 1);
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let n = if device.is_gpu() { 1 << 24 } else { 1 << 16 };
    let mut batches =
        (0..8).map(|_| Ok((device.stream()?, device.pinned(n)?))).collect::<Result<Vec<_>>>()?;
    // The first round loads the kernel and fills the pools.
    for (name, overlaps) in [("warm-up", true), ("blocking", false), ("overlapped", true)] {
        let (start, mut pending) = (Instant::now(), Vec::new());
        for (stream, batch) in &mut batches {
            let done = increment(&*stream, n, batch)?;
            if overlaps { pending.push(done) } else { done.wait()? }
        }
        warplend::wait_all(pending).into_iter().collect::<Result<()>>()?;
        println!("{name:>10}: {:.2?}", start.elapsed());
    }
    assert!(batches.iter().all(|(_, batch)| batch[n - 1] == 3));
    Ok(())
}
