//! Compiles the manual's code as tests. A published crate cannot, since the page is not in it.

#[cfg(doctest)]
#[doc = include_str!("../../docs/mpi.md")]
mod page {}
