//! Vector operations and reductions.

use crate::harness::Group;

pub const GROUP: Group = Group {
    name: "vector",
    cuda: None,
    benchmarks: &[],
};
