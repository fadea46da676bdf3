//! Tests of vector.
