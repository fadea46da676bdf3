//! What kernels can do, on the device that `WARPLEND_DEVICE` names.

mod checker;
mod cooperation;
mod corpus;
mod dependencies;
mod disjoint;
mod divergence;
mod floats;
mod hardware;
mod helpers;
mod hygiene;
mod panics;
mod parameters;
mod ptx;
mod recursion;
mod reduction;
mod shapes;
mod special_references;
mod variants;
