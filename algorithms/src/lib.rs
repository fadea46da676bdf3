//! Map, reduce, scan, filter, sort and search, for any `Pod` element and your own closures.

mod elements;

pub use elements::{Elements, ElementsMut, First, first};
