//! The sparse routines.
