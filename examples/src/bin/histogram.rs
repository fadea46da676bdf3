//! Counts how often each byte occurs in this file.
//!
//! It shows shared memory, barriers and atomic additions. Threads run in blocks, and each block has
//! a little fast memory that its threads share. A block counts there first, so that far fewer
//! additions compete for the totals.
//!
//! Run it with `cargo run --release --bin histogram`.

use warplend::prelude::*;

/// There is a bin for each value of a byte, and a block has a thread for each bin.
const BINS: usize = 256;
const BLOCKS: usize = 2;

#[kernel(block = BINS)]
fn histogram(t: Thread, bytes: &[u8], block_counts: Shared<[u32; BINS]>, counts: Cells<u32>) {
    // Shared memory starts with unspecified contents.
    let my_bin = t.local_index();
    block_counts.set(my_bin, 0);
    // No thread may count until all bins are clear.
    t.sync_block();

    // Neighbouring threads take neighbouring bytes, which a GPU can load together.
    let my_bytes = bytes.iter().skip(t.global_index()).step_by(t.global_size());
    for &byte in my_bytes {
        block_counts.fetch_add(usize::from(byte), 1);
    }
    // No thread may read its bin until all have finished counting.
    t.sync_block();

    counts.fetch_add(my_bin, block_counts.get(my_bin));
}

fn main() -> warplend::Result<()> {
    let stream = Device::auto()?.stream()?;
    let text = include_bytes!("histogram.rs");
    let mut counts = [0; BINS];

    // The host passes nothing for shared memory of a fixed size.
    histogram(&stream, BLOCKS * BINS, text, &mut counts)?.wait()?;

    let counted = counts[usize::from(b'e')] as usize;
    let expected = text.iter().filter(|&&byte| byte == b'e').count();
    assert_eq!(counted, expected);
    println!("this program has {counted} e's");
    Ok(())
}
