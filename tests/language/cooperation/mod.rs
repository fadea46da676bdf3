//! Tests of cooperation.
