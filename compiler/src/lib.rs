//! Compiles warplend kernels from Rust to PTX.
