//! Picks the multiples of three out of a list, and finds their mean.
//!
//! It shows device scalars. One kernel counts what it keeps, and the next reads that count on the
//! device, so the host does not have to wait between the two.
//!
//! Run it with `cargo run --release --bin compaction`.

use warplend::prelude::*;

#[kernel]
fn keep_multiples(t: Thread, x: &[u32], kept: Cells<u32>, count: Cells<u32>) {
    // A launch is rounded up to whole blocks, so the last threads may have no element.
    if let Some(&value) = x.get(t.global_index())
        && value.is_multiple_of(3)
    {
        // The atomic addition gives each thread a slot of its own, in no particular order.
        let slot = count.fetch_add(0, 1);
        kept.set(slot as usize, value);
    }
}

#[kernel]
fn add_up(t: Thread, count: &u32, kept: &[u32], total: Cells<u32>) {
    let kept = &kept[..*count as usize];
    if let Some(&value) = kept.get(t.global_index()) {
        total.fetch_add(0, value);
    }
}

fn main() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let n = 10_000;
    let x = stream.buffer_from(Vec::from_iter(0..n as u32))?;
    // `scratch` saves filling a buffer that is written before it is read.
    let mut kept = stream.scratch(n)?;
    let mut count = stream.scalar(0)?;
    let mut total = stream.scalar(0)?;

    let waits_before = stream.device().stats().host_waits;
    keep_multiples(&stream, n, &x, &mut kept, &mut count)?;
    // The host does not know the count, so it launches enough threads for the whole list.
    add_up(&stream, n, &count, &kept, &mut total)?;
    // Arithmetic on device scalars builds an expression, which `eval` queues as one launch.
    let mean = (total.cast::<f64>() / count.cast::<f64>()).eval(&stream)?;
    assert_eq!(stream.device().stats().host_waits, waits_before);

    // Only `get` makes the host wait.
    assert_eq!(mean.get()?, 4999.5);
    println!("the {} multiples of three have a mean of {}", count.get()?, mean.get()?);
    Ok(())
}
