//! Runs tasks that wait for earlier ones, all in one launch.
//!
//! Threads take the tasks in order. So whatever a task waits for has been taken by a running
//! thread.

use warplend::prelude::*;

use crate::sparse::sweep::runs_as_on_gpu;

/// The tasks that a CPU's thread takes at once.
const RUN: usize = 512;

/// A launch in which about `width` tasks can run at once. More would only poll, and slow the
/// others.
pub fn shape(device: &Device, tasks: usize, width: usize) -> Launch {
    let cores = device.info().multiprocessors as usize;
    match (runs_as_on_gpu(device, tasks / 2), device.is_gpu()) {
        (true, true) => Launch::new(width.div_ceil(128).clamp(2, 16 * cores) as u32, 128),
        (true, false) => Launch::new(1, 32),
        (false, _) => Launch::new((width / (16 * RUN)).clamp(1, cores) as u32, 1),
    }
}

/// Each task is made by `begin`, and then `advance` is called until it says that the task is done.
/// `taken` starts at zero.
#[inline(always)]
pub fn run_in_order<Task>(
    t: Thread,
    taken: Cells<u64>,
    tasks: usize,
    begin: impl Fn(usize) -> Task,
    advance: impl Fn(&mut Task) -> bool,
) {
    const TRIES_PER_POLL: u32 = 64;
    if t.block_size() == 1 {
        let runs = std::iter::repeat_with(|| taken.fetch_add(0, RUN as u64) as usize);
        for first in runs.take_while(|&first| first < tasks) {
            for mut task in (first..tasks.min(first + RUN)).map(&begin) {
                while !advance(&mut task) {
                    t.spin();
                }
            }
        }
        return;
    }
    let mut tries = 0u32;
    loop {
        let own = if t.lane() == 0 { taken.fetch_add(0, 32) } else { 0 };
        let first = t.shuffle(own, 0) as usize;
        if first >= tasks {
            return;
        }
        let mut task = begin((first + t.lane()).min(tasks - 1));
        let mut is_done = first + t.lane() >= tasks;
        // A lane may wait for another of its warp, so they take each try together.
        while !t.warp_all(is_done) {
            is_done = is_done || advance(&mut task);
            tries = tries.wrapping_add(1);
            if tries.is_multiple_of(TRIES_PER_POLL) {
                t.spin();
            }
        }
    }
}
