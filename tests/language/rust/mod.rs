//! Tests of rust.
