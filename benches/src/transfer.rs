//! Copies between the host and the device.

use crate::harness::Group;

pub const GROUP: Group = Group {
    name: "transfer",
    cuda: None,
    benchmarks: &[],
};
