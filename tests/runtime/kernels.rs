//! The few kernels that these tests need.

use warplend::prelude::*;

/// `y = y * factor + x`
#[kernel]
pub fn mix(t: Thread, factor: u32, x: &[u32], y: Disjoint<u32>) {
    for (i, y) in y.each(t) {
        *y = y.wrapping_mul(factor).wrapping_add(x[i]);
    }
}

#[kernel]
pub fn count_up(t: Thread, start: &u32, y: Disjoint<u32>) {
    for (i, y) in y.each(t) {
        *y = start.wrapping_add(i as u32);
    }
}

#[kernel]
pub fn fail(t: Thread, y: Disjoint<u32>) {
    assert!(t.global_index() > y.len(), "planted failure");
}

/// Adds `x` to `y` with no idle threads, which make many launches slow on the CPU.
pub fn add_few<'h>(
    queue: &impl Queue<'h>,
    x: &DeviceBuffer<u32>,
    y: &mut DeviceBuffer<u32>,
) -> warplend::Result<Completion<'h>> {
    mix(queue, Launch::new(1, y.len() as u32), 1, x, y)
}

pub fn payload(seed: usize, len: usize) -> Vec<u32> {
    (0..len as u32).map(|i| i.wrapping_add((seed as u32).wrapping_mul(0x9e37_79b9))).collect()
}
