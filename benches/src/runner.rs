//! The GPU and the CPU working together.

use crate::harness::Group;

pub const GROUP: Group = Group {
    name: "runner",
    cuda: None,
    benchmarks: &[],
};
