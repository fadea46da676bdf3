//! The procedural macros of warplend.
