//! Dense matrix kernels.

use crate::harness::Group;

pub const GROUP: Group = Group {
    name: "dense",
    cuda: None,
    benchmarks: &[],
};
