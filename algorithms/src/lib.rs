//! Map, reduce, scan, filter, sort and search, for any `Pod` element and your own closures.
//!
//! Each algorithm is queued with no wait on the host, can be recorded in a graph, and gives the same
//! bits on every run. [`first`] takes a length from a device scalar, such as the count of [`filter`].
//!
//! ```
//! use warplend::prelude::*;
//! use warplend_algorithms::map_reduce;
//!
//! let stream = Device::auto()?.stream()?;
//! let x = stream.buffer_from(&[1.0f32, 2.0, 3.0])?;
//! let y = stream.buffer_from(&[4.0f32, 5.0, 6.0])?;
//! let dot = map_reduce(&stream, (&x, &y), closure!(|(x, y)| x * y), 0.0, closure!(|a, b| a + b))?;
//! assert_eq!(dot.get()?, 32.0);
//! # Ok::<(), warplend::Error>(())
//! ```
//!
//! The kernels are compiled for your types in the crate that calls these functions. If that has no
//! `closure!`, put `warplend::instances!();` in it.

#![forbid(unsafe_code)]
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
mod sort;

pub use elements::{Elements, ElementsMut, First, first};
pub use filter::{filter, partition};
pub use inputs::{Enumerate, Inputs, enumerate};
pub use map::{for_each, for_each_with, map};
pub use permute::{gather, scatter};
pub use reduce::{map_reduce, reduce};
pub use reduce_by_key::reduce_by_key;
pub use scan::{exclusive_scan, inclusive_scan};
pub use search::{lower_bound, partition_point, upper_bound};
pub use sort::{RadixKey, sort, sort_by, sort_by_key, sort_pairs, sort_pairs_by};
