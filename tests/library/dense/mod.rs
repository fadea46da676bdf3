//! Tests of dense.
