//! What the example programs share.

pub mod plot;
pub mod problem;
