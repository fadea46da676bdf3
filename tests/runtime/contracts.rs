//! The limits of the CUDA driver, and what other libraries in the process may do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warplend::prelude::*;
use warplend::{Rectangle, Result, raw};
use warplend_tests::{alone, gpu, own_device, patient_stall};

use crate::kernels::mix;

#[test]
#[ignore = "needs a GPU"]
fn another_librarys_device_wide_waits_do_not_break_a_graph() -> Result<()> {
    let stream = gpu();
    let is_over = AtomicBool::new(false);
    let mut context = 0;
    // SAFETY: it queues nothing.
    unsafe {
        raw::with_cuda(&stream, &[], |handles| {
            context = handles.context.addr();
            Ok(())
        })
    }?;
    // SAFETY: the driver is loaded already, and these are the types of its functions.
    let wait_all_the_time = || unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        let enter = driver.get::<unsafe extern "C" fn(usize) -> u32>("cuCtxSetCurrent").unwrap();
        let wait = driver.get::<unsafe extern "C" fn() -> u32>("cuCtxSynchronize").unwrap();
        assert_eq!(enter(context), 0);
        while !is_over.load(Relaxed) {
            assert_eq!(wait(), 0);
        }
    };
    let record_and_replay = || -> Result<Vec<u32>> {
        let (ones, mut y) = (stream.buffer_from(&[1; 8])?, stream.zeros(8)?);
        for _ in 0..100 {
            let mut again = stream.scalar(1)?;
            let graph = stream.record(|r| {
                (0..20).try_for_each(|_| mix(r, 8, 1, &ones, &mut y).map(drop))?;
                r.repeat_while(&mut again, |r, again| r.set(again, 0).map(drop))
            })?;
            stream.replay(&graph)?;
        }
        stream.to_vec(&y)
    };
    let sums = std::thread::scope(|threads| {
        threads.spawn(wait_all_the_time);
        let sums = record_and_replay();
        is_over.store(true, Relaxed);
        sums
    });
    assert_eq!(sums?, [2000; 8]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn rows_may_be_further_apart_than_the_drivers_largest_pitch() -> Result<()> {
    const PITCH: usize = (1 << 31) + 256;
    let stream = gpu().device().separate()?.stream()?;
    let (mut wide, mut packed) = (stream.scratch::<u8>(2 * PITCH + 2)?, stream.zeros::<u8>(6)?);
    let rows = Rectangle::new(3, 2);
    stream.upload_2d(&[1, 2, 3, 4, 5, 6], &mut wide, rows.target_pitch(PITCH))?;
    assert_eq!(stream.to_vec(&wide.view(2 * PITCH..))?, [5, 6]);
    let gather =
        stream.record(|r| r.copy_2d(&wide, &mut packed, rows.source_pitch(PITCH)).map(drop))?;
    stream.replay(&gather)?;
    assert_eq!(stream.to_vec(&packed)?, [1, 2, 3, 4, 5, 6]);
    Ok(())
}

/// Each block counts itself in, and then looks for a while whether all others have too.
#[kernel(block = 1024, cluster = 8, arch = "sm_90a")]
fn meet(t: Thread, blocks: u32, arrived: Cells<u32>, met: Cells<u32>) {
    if t.local_index() == 0 {
        arrived.fetch_add(0, 1);
        if (0..1 << 20).any(|_| arrived.fetch_add(0, 0) == blocks) {
            met.fetch_add(0, 1);
        }
    }
    t.sync_block();
}

#[test]
#[ignore = "needs a GPU"]
fn all_clusters_of_a_resident_launch_run_at_once_on_hopper() -> Result<()> {
    let stream = gpu();
    let shape = Launch::resident(1 << 30);
    let (mut arrived, mut met) = (stream.scalar(0)?, stream.scalar(0)?);
    let info = stream.device().inspect(|q| meet(q, shape, 0, &mut arrived, &mut met).map(drop))?;
    meet(&stream, shape, info.blocks[0], &mut arrived, &mut met)?;
    assert!(info.blocks[0] >= 8);
    assert_eq!(met.get()?, info.blocks[0]);
    Ok(())
}

#[kernel]
fn preloaded(t: Thread, y: Disjoint<u32>) {
    y.each(t).for_each(|(_, y)| *y += 1);
}

#[test]
fn what_was_preloaded_does_not_wait_for_a_slow_stream() -> Result<()> {
    alone(|| {
        let device = own_device();
        let [slow, stream] = [device.stream()?, device.stream()?];
        device.preload(|q| {
            preloaded(q, 1, &mut [0])?;
            (&q.scratch_scalar::<u32>()? * 3 + 1).eval(q).map(drop)
        })?;
        assert_eq!(device.stats().launches, 0);
        let held = patient_stall(&slow);
        let (mut y, token) = (stream.zeros(1000)?, device.cancel_token()?);
        preloaded(&stream, 1000, &mut y)?;
        preloaded(&stream, 32, &mut y)?;
        preloaded(&stream, Launch::new([2, 2], [8, 8]), &mut y)?;
        preloaded(&stream.cancellable(&token), 1000, &mut y)?;
        let twice =
            stream.record(|r| (0..2).try_for_each(|_| preloaded(r, 1000, &mut y).map(drop)))?;
        stream.replay(&twice)?;
        assert_eq!(stream.to_vec(&y)?, [6; 1000]);
        assert_eq!(stream.get(&(&stream.scalar(2u32)? * 3 + 1).eval(&stream)?)?, 7);
        assert!(held.is_on());
        Ok(())
    })
}
