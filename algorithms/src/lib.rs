//! Map, reduce, scan, filter, sort and search, for any `Pod` element and your own closures.

mod elements;
mod inputs;
mod items;
mod map;
mod output;
mod permute;
mod reduce;
mod search;
mod sort;

pub use elements::{Elements, ElementsMut, First, first};
pub use inputs::{Enumerate, Inputs, enumerate};
pub use map::{for_each, for_each_with, map};
pub use permute::{gather, scatter};
pub use reduce::{map_reduce, reduce};
pub use search::{lower_bound, partition_point, upper_bound};
pub use sort::{RadixKey, sort, sort_by, sort_by_key, sort_pairs, sort_pairs_by};
