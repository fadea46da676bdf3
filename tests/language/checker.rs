//! The checked CPU finds planted bugs.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::expect_error;

const FIRST: u32 = line!() + 6;

#[kernel(block = 64)]
fn buggy(t: Thread, bug: u32, tile: Shared<[u32; 65]>, y: Cells<u32>) {
    let me = t.local_index();
    // One case to a line.
    tile.set(me, 1);
    match bug {
        0 => _ = tile.get(me.saturating_sub(1)),
        1 => _ = tile.get(64),
        2 => y.set(me, 1),
        3 if me < 10 => t.sync_block(),
        3 => t.sync_block(),
        4 if me == 0 => t.sync_warp(),
        _ => t.sync_block(),
    }
}

#[test]
fn each_planted_bug_is_reported_with_both_threads_and_lines() -> Result<()> {
    let stream = Device::cpu_checked().stream()?;
    let at = |offset: u32| format!("at {}:{}:", file!(), FIRST + offset);
    let findings: [&[&str]; 5] = [
        &[
            "race on shared memory",
            "thread [0, 0, 0] of block [0, 0, 0] writes",
            &at(0),
            "thread [1, 0, 0] of block [0, 0, 0] reads",
            &at(2),
        ],
        &["read of unwritten shared memory", &at(3)],
        &["race on `Cells`", "of block [0, 0, 0] writes", "of block [1, 0, 0] writes", &at(4)],
        &["divergent barrier", "thread [0, 0, 0]", &at(5), "thread [10, 0, 0]", &at(6)],
        &["deadlock", &at(7), &at(8)],
    ];
    for (bug, parts) in (0..).zip(findings) {
        expect_error(buggy(&stream, 128, bug, &mut [0; 64])?.wait(), ErrorKind::Check, parts);
    }
    buggy(&stream, 128, 9, &mut [0; 64])?.wait()
}
