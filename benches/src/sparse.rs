//! Sparse products and solvers.

use crate::harness::Group;

pub const GROUP: Group = Group {
    name: "sparse",
    cuda: None,
    benchmarks: &[],
};
