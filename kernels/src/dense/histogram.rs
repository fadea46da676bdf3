//! Histograms.

use warplend::prelude::*;
use warplend::{Result, View};

/// `u8`, `u16` or `u32`: a bin's number. The trait is sealed.
pub trait Bin: Sealed {}

pub trait Sealed: Pod + Into<u32> {
    const IS_BYTE: bool = false;
}

impl Bin for u8 {}
impl Bin for u16 {}
impl Bin for u32 {}

impl Sealed for u8 {
    const IS_BYTE: bool = true;
}
impl Sealed for u16 {}
impl Sealed for u32 {}

const THREADS: usize = 512;
/// The most bins that are counted in shared memory.
const SHARED_BINS: usize = 8192;

/// Bytes that are read with one load.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Chunk([u32; 4]);

/// Each lane counts in its own bank, so no data makes a warp's atomics conflict.
#[kernel(block = 512, min_blocks = 4)]
fn count_bytes(t: Thread, chunks: &[Chunk], counts: Cells<u32>, table: Shared<[u32; 256 * 32]>) {
    unroll!(4, |k| table.set_chunk(4 * (k * THREADS + t.local_index()), [0; 4]));
    t.sync_block();
    // Adding the lane here, and not to each index, saves an instruction for every byte.
    let own_bank = table.slice(t.lane(), 255 * 32 + 1);
    let count = |Chunk(words): Chunk| {
        unroll!(16, |k| {
            let byte = words[k / 4].to_ne_bytes()[k % 4];
            own_bank.fetch_add(32 * usize::from(byte), 1);
        })
    };
    let mut index = t.global_index();
    let stride = t.global_size();
    while index + stride < chunks.len() {
        let pair = [chunks[index], chunks[index + stride]];
        unroll!(2, |k| count(pair[k]));
        index += 2 * stride;
    }
    if let Some(&last) = chunks.get(index) {
        count(last);
    }
    t.sync_block();
    let bin = t.local_index();
    if bin < counts.len().min(256) {
        counts.fetch_add(bin, (0..32).map(|k| table.get(bin * 32 + (k + bin) % 32)).sum());
    }
}

/// With an empty table, it counts straight into device memory.
#[kernel(instances(T = [u8, u16, u32]))]
fn count_any<T: Bin>(t: Thread, x: &[T], counts: Cells<u32>, table: Shared<[u32]>) {
    let own_bins = || (t.local_index()..table.len()).step_by(t.block_size());
    own_bins().for_each(|bin| table.set(bin, 0));
    t.sync_block();
    for bin in
        x.iter().skip(t.global_index()).step_by(t.global_size()).map(|&bin| bin.into() as usize)
    {
        if bin < table.len() {
            table.fetch_add(bin, 1);
        } else if bin < counts.len() {
            counts.fetch_add(bin, 1);
        }
    }
    t.sync_block();
    own_bins().for_each(|bin| _ = counts.fetch_add(bin, table.get(bin)));
}

/// Sets each `counts[b]` to the number of elements that equal `b`. Those with no bin are left out,
/// and counts wrap at 2^32.
///
/// # Errors
/// Only [the common errors](crate#errors).
pub fn histogram<'h, T: Bin>(
    queue: &impl Queue<'h>,
    x: &impl DeviceSlice<Element = T>,
    counts: &mut impl DeviceSliceMut<Element = u32>,
) -> Result<()> {
    let x = x.as_view();
    let bins = counts.as_view().len();
    queue.fill(counts, 0)?;
    let mut rest: [View<'_, T>; 2] = [x, x.view(..0)];
    if T::IS_BYTE {
        let head = (x.address().wrapping_neg() as usize % 16).min(x.len());
        let end = x.len() - (x.len() - head) % 16;
        if head < end {
            count_bytes(
                queue,
                Launch::resident((end - head) / 32 + 1),
                x.view(head..end).cast()?,
                counts,
            )?;
        }
        rest = [x.view(..head), x.view(end..)];
    }
    let shared_bins = if bins <= SHARED_BINS { bins } else { 0 };
    rest.into_iter().try_for_each(|part| {
        count_any::<T>(queue, Launch::resident(part.len().div_ceil(16)), part, counts, shared_bins)
            .map(drop)
    })
}
