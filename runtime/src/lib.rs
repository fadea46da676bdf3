//! GPU kernels as ordinary Rust functions, with borrow-checked asynchronous transfers.
