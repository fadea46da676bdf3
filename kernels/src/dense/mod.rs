//! The dense routines.
