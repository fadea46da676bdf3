//! Counts bytes in shared memory, and adds each block's counts to the total.

use warplend::prelude::*;

#[kernel(block = 256)]
fn histogram(t: Thread, bytes: &[u8], own: Shared<[u32; 256]>, counts: Cells<u32>) {
    own.set(t.local_index(), 0);
    t.sync_block();
    for &byte in bytes.iter().skip(t.global_index()).step_by(t.global_size()) {
        own.fetch_add(byte.into(), 1);
    }
    t.sync_block();
    counts.fetch_add(t.local_index(), own.get(t.local_index()));
}

fn main() -> warplend::Result<()> {
    let (text, mut counts) = (include_bytes!("histogram.rs"), [0; 256]);
    histogram(&Device::auto()?.stream()?, 512, text, &mut counts)?.wait()?;
    assert_eq!(
        counts[usize::from(b'e')] as usize,
        text.iter().filter(|&&byte| byte == b'e').count()
    );
    println!("this program has {} e's", counts[usize::from(b'e')]);
    Ok(())
}
