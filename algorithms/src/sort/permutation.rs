//! Moves large elements once, after their indices have been sorted in their place.

use warplend::prelude::*;
use warplend::{Result, View, ViewMut};

use crate::elements::length;

#[kernel]
fn count_up(t: Thread, indices: Disjoint<u32>) {
    for (i, index) in indices.each(t) {
        *index = i as u32;
    }
}

/// An element is `width` words. A thread for each word keeps the accesses coalesced.
#[kernel(instances(W = [u8, u32]))]
fn gather_words<W: Pod>(
    t: Thread,
    width: usize,
    count: &[u32],
    origins: &[u32],
    x: &[W],
    y: Disjoint<W>,
) {
    let origins = &origins[..length(count, origins.len())];
    for (i, word) in y.each(t) {
        if let Some(&origin) = origins.get(i / width) {
            *word = x[origin as usize * width + i % width];
        }
    }
}

/// The indices from 0 up to `len`.
pub(super) fn identity<'h>(queue: &impl Queue<'h>, len: usize) -> Result<DeviceBuffer<u32>> {
    let mut indices = queue.scratch(len)?;
    count_up(queue, len, write_only(&mut indices))?;
    Ok(indices)
}

/// Sets each `x[i]` to what `x[origins[i]]` was.
pub(super) fn apply<'h, T: Pod>(
    queue: &impl Queue<'h>,
    count: View<'_, u32>,
    origins: View<'_, u32>,
    x: ViewMut<'_, T>,
) -> Result<()> {
    if size_of::<T>().is_multiple_of(4) && x.as_view().address().is_multiple_of(4) {
        apply_to_words::<u32>(queue, size_of::<T>() / 4, count, origins, x.cast()?)
    } else {
        apply_to_words::<u8>(queue, size_of::<T>(), count, origins, x.cast()?)
    }
}

fn apply_to_words<'h, W: Pod>(
    queue: &impl Queue<'h>,
    width: usize,
    count: View<'_, u32>,
    origins: View<'_, u32>,
    mut words: ViewMut<'_, W>,
) -> Result<()> {
    let mut before = queue.scratch(words.len())?;
    queue.copy(&words, &mut before)?;
    gather_words::<W>(queue, words.len(), width, count, origins, &before, &mut words).map(drop)
}
