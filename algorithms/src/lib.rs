//! Map, reduce, scan, filter, sort and search, for any `Pod` element and your own closures.

#![allow(private_bounds, reason = "private supertraits seal the public ones")]

mod elements;
mod filter;
mod inputs;
mod items;
mod look_back;
mod map;
mod output;
mod permute;
mod reduce;
mod reduce_by_key;
mod scan;
mod search;

pub use elements::{Elements, ElementsMut, First, first};
pub use filter::{filter, partition};
pub use inputs::{Enumerate, Inputs, enumerate};
pub use map::{for_each, for_each_with, map};
pub use permute::{gather, scatter};
pub use reduce::{map_reduce, reduce};
pub use reduce_by_key::reduce_by_key;
pub use scan::{exclusive_scan, inclusive_scan};
pub use search::{lower_bound, partition_point, upper_bound};
