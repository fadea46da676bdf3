//! Threads that meet in different barriers and collectives end in a value or a panic.

use warplend::hardware::Cluster;
use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{device, expect_error, gpu, scaled, stream};

#[kernel(block = 128)]
fn sync_or_tally(t: Thread, split: usize, out: Disjoint<usize>) {
    let count = if t.local_index() < split {
        t.sync_block();
        0
    } else {
        t.block_tally(true)
    };
    out.each(t).for_each(|(_, out)| *out = count);
}

/// The checked CPU reports threads in different places, even where they get a value.
fn unchecked_stream() -> Option<Stream> {
    (device().is_gpu() || std::env::var_os("WARPLEND_CHECK").is_none()).then(stream)
}

#[test]
fn a_thread_in_sync_block_counts_as_a_vote_against() -> Result<()> {
    for split in [16, 64] {
        let mut out = vec![9; 128 * 4];
        let Some(stream) = unchecked_stream() else {
            let outcome = sync_or_tally(&stream(), out.len(), split, &mut out)?.wait();
            expect_error(outcome, ErrorKind::Check, &["divergent barrier"]);
            continue;
        };
        sync_or_tally(&stream, out.len(), split, &mut out)?.wait()?;
        let expected = |i| if i % 128 < split { 0 } else { 128 - split };
        assert_eq!(out, (0..out.len()).map(expected).collect::<Vec<_>>());
    }
    Ok(())
}

const STEPS: usize = 4;
const SYNC_GRID: u8 = 13;
const EXIT: u8 = 14;

#[inline(always)]
fn step(t: Thread, call: u8, value: u32) -> u32 {
    match call {
        0 => t.sync_block(),
        1 => return t.block_tally(true) as u32,
        2 => return t.block_tally(false) as u32,
        3 => return t.block_reduce(value, u32::wrapping_add),
        4 => return t.block_scan(value, 0, u32::wrapping_add).0,
        5 => t.sync_warp(),
        6 => return t.ballot(value & 1 == 0),
        7 => return t.shuffle(value, 0),
        8 => return t.shuffle_up(value, 1),
        9 => return t.shuffle_down(value, 1),
        10 => return t.shuffle_xor(value, 1),
        11 => return t.warp_reduce(value, u32::wrapping_add),
        12 => return t.warp_scan(value, u32::wrapping_add),
        _ => t.sync_grid(),
    }
    value
}

#[inline(never)]
fn step_elsewhere(t: Thread, call: u8, value: u32) -> u32 {
    step(t, call, value)
}

/// Each thread makes its own calls. Those from `split` on make them from other instructions.
#[kernel(cooperative, max_threads = 128)]
fn follow(t: Thread, programs: &[[u8; STEPS]], split: usize, out: Cells<u32>) {
    let me = t.global_index();
    let mut value = me as u32;
    for &call in programs[me].iter().take_while(|&&call| call != EXIT) {
        value ^=
            if me < split { step(t, call, value) } else { step_elsewhere(t, call, value) } << 1;
    }
    out.set(me, value);
}

#[test]
fn random_mixes_of_collectives_end_in_a_value_or_a_panic() -> Result<()> {
    let stream = stream();
    let expected_kind =
        if unchecked_stream().is_some() { ErrorKind::KernelPanic } else { ErrorKind::Check };
    let (mut values, mut panics) = (0, 0);
    for seed in 0..scaled(150, 3000) {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let (blocks, threads) = (random.u32(1..=2), [32, 40, 96][random.usize(..3)]);
        let count = (blocks * threads) as usize;
        let mut programs = vec![std::array::from_fn(|_| random.u8(..=SYNC_GRID)); count];
        for _ in 0..random.u32(1..=3) {
            let (start, len) = (random.usize(..count), [1, 16, 32, 200][random.usize(..4)]);
            let start = start - start % len;
            let (at, call) = (random.usize(..STEPS), random.u8(..=EXIT));
            programs[start..].iter_mut().take(len).for_each(|program| program[at] = call);
        }
        let (split, mut out) = (random.usize(..count), vec![0; count]);
        match follow(&stream, Launch::new(blocks, threads), &programs, split, &mut out)?.wait() {
            Ok(()) => values += 1,
            Err(error) if [ErrorKind::KernelPanic, expected_kind].contains(&error.kind()) => {
                panics += 1
            }
            Err(error) => panic!("seed {seed}: {error:?}"),
        }
    }
    assert!(values > 10, "{values} values and {panics} panics");
    assert!(panics > 10, "{values} values and {panics} panics");
    Ok(())
}

#[test]
fn lanes_in_a_barrier_and_a_shuffle_are_a_panic() -> Result<()> {
    let mut programs = [[7, EXIT, EXIT, EXIT]; 32];
    programs[5][0] = 0;
    let outcome = follow(&stream(), Launch::new(1, 32), &programs, 32, &mut [0; 32])?.wait();
    match unchecked_stream() {
        Some(_) => expect_error(outcome, ErrorKind::KernelPanic, &["the same calls"]),
        None => expect_error(outcome, ErrorKind::Check, &["deadlock"]),
    };
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_same_calls_from_different_instructions_give_the_cpus_results() -> Result<()> {
    let streams = [gpu(), Device::cpu().stream()?];
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..200 {
        let programs = [std::array::from_fn(|_| random.u8(..=SYNC_GRID)); 128];
        let split = random.usize(..128);
        let mut results = [[0; 128]; 2];
        for (stream, out) in streams.iter().zip(&mut results) {
            follow(stream, Launch::new(2, 64), &programs, split, out)?.wait()?;
        }
        assert_eq!(results[0], results[1], "{:?}, split at {split}", programs[0]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_grid_barrier_that_a_tally_fills_up_is_a_panic() -> Result<()> {
    // The first thread makes the calls that the barrier is made of, or the first of them.
    for impostor in [[1, 7, 0, EXIT], [1, EXIT, EXIT, EXIT]] {
        let mut programs = [[SYNC_GRID, EXIT, EXIT, EXIT]; 32];
        programs[0] = impostor;
        let outcome = follow(&gpu(), Launch::new(1, 32), &programs, 32, &mut [0; 32])?.wait();
        expect_error(outcome, ErrorKind::KernelPanic, &["wait"]);
    }
    Ok(())
}

#[kernel(block = 64, cluster = 2, arch = "sm_90a")]
fn block_or_cluster(t: Thread, split: usize) {
    t.sync_block();
    if t.local_index() < split { t.sync_block() } else { Cluster::of(t).sync() }
}

#[test]
#[ignore = "needs a GPU"]
fn threads_in_the_blocks_and_the_clusters_barrier_are_a_panic_on_hopper() -> Result<()> {
    for split in [16, 32] {
        let outcome = block_or_cluster(&gpu(), 128, split)?.wait();
        expect_error(outcome, ErrorKind::KernelPanic, &["the same calls"]);
    }
    block_or_cluster(&gpu(), 128, 0)?.wait()?;
    block_or_cluster(&gpu(), 128, 64)?.wait()
}

#[test]
fn only_kernels_with_several_kinds_of_collective_are_guarded() -> Result<()> {
    let ptx = device().inspect(|q| sync_or_tally(q, 1, 0, &mut [0]).map(drop))?.ptx;
    assert!(!ptx.contains("barrier.sync"), "{ptx}");
    assert_eq!(ptx.matches("call.uni (got), __warplend_count").count(), 2, "{ptx}");
    assert!(!ptx.contains("match."), "{ptx}");

    let ptx = device().inspect(|q| follow(q, 1, &[[0; STEPS]], 0, &mut [0]).map(drop))?.ptx;
    assert!(ptx.contains("match.all"), "{ptx}");
    Ok(())
}
