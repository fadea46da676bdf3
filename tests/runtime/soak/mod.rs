//! Sixteen threads use one device for long, and it ends up no larger than it was early on.

mod worker;

use std::sync::Mutex;
use std::time::Duration;

use warplend::Result;
use warplend::prelude::*;
use warplend_tests::{alone, alone_within, own_device, scaled};

use crate::usage::{
    MIB, expect_to_settle, heap_bytes, live_allocations, resident_bytes, spare_threads, threads,
};
use worker::{Common, Worker};

const THREADS: usize = 16;

fn pool_bytes(device: &Device) -> usize {
    let stats = device.stats();
    stats.device_bytes + stats.pinned_bytes
}

/// `burst` is the mean number of plain launches between two operations of other kinds.
fn soak(operations: usize, burst: usize) -> Result<()> {
    let device = own_device();
    let common = Common::new(&device)?;
    let workers = (0..THREADS).map(|seed| Worker::new(&common, seed as u64).map(Mutex::new));
    let workers = workers.collect::<Result<Vec<_>>>()?;
    // The threads outlive both parts, so what the runtime keeps for each of them counts too.
    let crew = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build().unwrap();
    let run = |operations: usize| {
        let share = operations.div_ceil(THREADS);
        let outcomes = crew.broadcast(|it| workers[it.index()].lock().unwrap().run(share, burst));
        outcomes.into_iter().collect::<Result<()>>()?;
        common.check()
    };

    run(operations / 5)?;
    let most_threads = threads() + spare_threads();
    // Caches follow the most threads that ever made a large copy at once, which is luck.
    let most_cached = pool_bytes(&device) + 48 * MIB;
    let most_resident = resident_bytes() + 96 * MIB;
    device.trim();
    let most_in_use = pool_bytes(&device) + MIB;
    let most_heap = heap_bytes() + 4 * MIB;
    let most_allocations = live_allocations() + 1000;

    run(operations - operations / 5)?;
    expect_to_settle("threads", most_threads, threads);
    expect_to_settle("bytes in the pools", most_cached, || pool_bytes(&device));
    expect_to_settle("resident bytes", most_resident, resident_bytes);
    let trimmed = |measure: &dyn Fn() -> usize| {
        device.trim();
        measure()
    };
    expect_to_settle("bytes in trimmed pools", most_in_use, || trimmed(&|| pool_bytes(&device)));
    expect_to_settle("bytes on the heap", most_heap, || trimmed(&heap_bytes));
    expect_to_settle("allocations", most_allocations, || trimmed(&live_allocations));
    device.synchronize()
}

#[test]
fn a_short_soak_keeps_memory_and_threads_flat() -> Result<()> {
    alone(|| soak(scaled(40_000, 100_000), 3))
}

#[test]
#[ignore = "takes minutes without a GPU"]
fn a_soak_of_ten_million_operations_keeps_memory_and_threads_flat() -> Result<()> {
    let limit = Duration::from_secs(scaled(3600, 240) as u64);
    alone_within(limit, || soak(10_000_000, 200))
}
