//! Map, reduce, scan, filter, sort and search on a [`warplend`] device, for any `Pod` element and
//! your own closures.
//!
//! Each algorithm is queued with no wait on the host, can be recorded in a graph, and gives the
//! same bits on every run. Write its closure inside `closure!`, so that it is compiled for the GPU
//! too.
//!
//! # Examples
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
//! # Where to start
//!
//! | To | Use |
//! |---|---|
//! | compute or change each element | [`map`], [`for_each`], [`for_each_with`] |
//! | combine all elements, or each run of equal keys | [`reduce`], [`map_reduce`], [`reduce_by_key`] |
//! | keep running totals | [`inclusive_scan`], [`exclusive_scan`] |
//! | keep the elements that pass a test | [`filter`], [`partition`] |
//! | move elements by their indices | [`gather`], [`scatter`] |
//! | sort by a number | [`sort`], [`sort_pairs`], [`sort_by_key`] |
//! | sort by a comparison | [`sort_by`], [`sort_pairs_by`] |
//! | search sorted data | [`lower_bound`], [`upper_bound`], [`partition_point`] |
//!
//! An input is a `&` of a buffer or view, or for a map [several of them](Inputs). [`first`] takes a
//! length from a device scalar, such as the count of [`filter`], so that algorithms chain with no
//! wait.
//!
//! # Cost
//! The kernels are compiled for your types and closures in the crate that calls these functions, so
//! each new combination adds to its build time. If that crate has no `closure!`, put
//! `warplend::instances!();` in it. Workspaces come from the device's cache, and return to it when
//! the work ends.
//!
//! # Errors
//! Each function names its own errors, by their [`ErrorKind`](warplend::ErrorKind). All have these
//! common errors too:
//!
//! - `InvalidInput` if an argument is on another device than the queue.
//! - `OutOfMemory` if the device has no room for a result or a workspace.
//! - `Unsupported`, `Driver` or `Fault` if the device cannot load or launch a kernel.
//!
//! A panic in a closure, an index out of range, or a count for [`first`] that is above the length
//! is found only on the device. It poisons the outputs, and whatever waits for them gets a
//! `KernelPanic`.
#![warn(clippy::missing_errors_doc)]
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
