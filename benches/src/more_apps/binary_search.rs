//! The place of each key in a sorted table.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::{hash, words};
use crate::twins::{Times, Twin, also_fused, either};

also_fused! {
    binary_search_fused,
    #[kernel]
    fn binary_search(t: Thread, table: &[u32], keys: &[u32], places: Disjoint<u32>) {
        for (i, place) in places.each(t) {
            let key = keys[i];
            let (mut low, mut high) = (0, table.len());
            while low < high {
                let middle = (low + high) / 2;
                if table[middle] < key {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            *place = low as u32;
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 1 << 25);
    let mut table: Vec<_> = (0..30_000).map(|i| hash(i, 1)).collect();
    table.sort_unstable();
    let (table, keys) = (stream.buffer_from(table)?, words(stream, n, 2)?);
    let twin = Twin::new("binary_search", [n, table.len()], [table.handle(), keys.handle()]);
    twin.tolerance(0.0).measure(context, n, |math, [places]: &mut [_; 1]| {
        either!(math, binary_search | binary_search_fused, (stream, n, &table, &keys, places))
    })
}
