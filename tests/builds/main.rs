//! Outside crates, built with cargo. These need Rust, so a bundle leaves them out.

mod packages;
mod sources;
mod toolchain;
