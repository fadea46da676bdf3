//! Plain kernels and the cost of launching them.

use crate::harness::Group;

pub const GROUP: Group = Group {
    name: "basics",
    cuda: None,
    benchmarks: &[],
};
