//! The vector routines.
