//! Adds one to eight batches of numbers, and times two ways of doing it.
//!
//! It shows why a launch returns before its work is done. Each batch has a stream of its own. If
//! the host waits only at the end, the copies of one batch overlap with the work on the others.
//!
//! Run it with `cargo run --release --bin batches`.

use std::time::Instant;

use warplend::Result;
use warplend::prelude::*;

const BATCHES: usize = 8;

struct Batch {
    stream: Stream,
    /// A GPU can copy pinned memory directly, while the host does something else.
    numbers: Pinned<u32>,
}

#[kernel]
fn increment(t: Thread, x: Disjoint<u32>) {
    for (_, x) in x.each(t) {
        *x += 1;
    }
}

/// Waits for each batch before it starts the next.
fn blocking(batches: &mut [Batch]) -> Result<()> {
    for Batch { stream, numbers } in batches {
        // Host memory is uploaded before the kernel runs, and downloaded afterwards.
        increment(&*stream, numbers.len(), numbers)?.wait()?;
    }
    Ok(())
}

/// Starts all batches, and then waits for all.
fn overlapped(batches: &mut [Batch]) -> Result<()> {
    let mut pending = Vec::new();
    for Batch { stream, numbers } in batches {
        pending.push(increment(&*stream, numbers.len(), numbers)?);
    }
    warplend::wait_all(pending).into_iter().collect()
}

fn time(name: &str, round: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    round()?;
    println!("{name:>10}: {:.2?}", start.elapsed());
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let len = if device.is_gpu() { 1 << 24 } else { 1 << 16 };
    let mut batches = Vec::new();
    for _ in 0..BATCHES {
        batches.push(Batch { stream: device.stream()?, numbers: device.pinned(len)? });
    }

    // The first round is slow, since it loads the kernel and fills the pools of memory.
    time("warm-up", || overlapped(&mut batches))?;
    time("blocking", || blocking(&mut batches))?;
    time("overlapped", || overlapped(&mut batches))?;

    for batch in &batches {
        assert_eq!(batch.numbers[len - 1], 3, "each round adds one");
    }
    Ok(())
}
