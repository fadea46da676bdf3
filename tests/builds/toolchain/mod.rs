//! Tests of toolchain.
