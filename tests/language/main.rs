//! What can be written in a kernel.

mod cooperation;
mod corpus;
mod floats;
mod hardware;
mod parameters;
mod rust;
mod traps;
