//! A count on the device bounds the next kernel's work, and the host never waits for it.

use warplend::prelude::*;

#[kernel]
fn keep_multiples(t: Thread, x: &[u32], kept: Cells<u32>, count: Cells<u32>) {
    if let Some(&value) = x.get(t.global_index()).filter(|value| value.is_multiple_of(3)) {
        kept.set(count.fetch_add(0, 1) as usize, value);
    }
}

#[kernel]
fn add_up(t: Thread, count: &u32, kept: &[u32], total: Cells<u32>) {
    if let Some(&value) = kept[..*count as usize].get(t.global_index()) {
        total.fetch_add(0, value);
    }
}

fn main() -> warplend::Result<()> {
    let (stream, n) = (Device::auto()?.stream()?, 10_000);
    let x = stream.buffer_from(Vec::from_iter(0..n as u32))?;
    let (mut kept, mut count, mut total) =
        (stream.scratch(n)?, stream.scalar(0)?, stream.scalar(0)?);
    let waits = stream.device().stats().host_waits;
    keep_multiples(&stream, n, &x, &mut kept, &mut count)?;
    add_up(&stream, n, &count, &kept, &mut total)?;
    let mean = (total.cast::<f64>() / count.cast::<f64>()).eval(&stream)?;
    assert_eq!(stream.device().stats().host_waits, waits);
    assert_eq!(mean.get()?, 4999.5);
    println!("the {} multiples of three have a mean of {}", count.get()?, mean.get()?);
    Ok(())
}
