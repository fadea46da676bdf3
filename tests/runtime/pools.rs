//! Memory is cached, capped and given back.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, own_device, stall};

use crate::kernels::{mix, payload};
use crate::usage::allocations_of_this_thread;

#[test]
fn a_launch_on_device_buffers_allocates_nothing() -> Result<()> {
    let stream = own_device().stream()?;
    let (x, mut y) = (stream.zeros(8)?, stream.zeros(8)?);
    mix(&stream, 8, 1, &x, &mut y)?.wait()?;
    // Behind a stall, the first round grows every queue further than the second needs.
    let mut count = |launches| {
        let (held, before) = (stall(&stream), allocations_of_this_thread());
        (0..launches).try_for_each(|_| mix(&stream, 8, 1, &x, &mut y).map(drop))?;
        let count = allocations_of_this_thread() - before;
        drop(held);
        stream.synchronize().map(|()| count)
    };
    count(250)?;
    assert_eq!(count(200)?, 0);
    Ok(())
}

#[test]
fn a_warm_pool_makes_no_driver_call_and_can_be_trimmed() -> Result<()> {
    let device = own_device();
    let stream = device.stream()?;
    let round =
        || stream.upload(device.pinned::<u8>(5000)?, &mut stream.zeros(5000)?)?.wait().map(drop);
    round()?;
    let warm = device.stats();
    (0..20).try_for_each(|_| round())?;
    assert_eq!(device.stats().driver_allocations, warm.driver_allocations);
    assert!(warm.idle_pinned_bytes >= 5000);
    device.trim();
    assert_eq!((device.stats().device_bytes, device.stats().pinned_bytes), (0, 0));
    Ok(())
}

#[test]
fn running_out_gives_the_numbers_and_leaves_the_device_usable() -> Result<()> {
    let device = own_device();
    let stream = device.stream()?;
    let all = device.info().memory_bytes;
    expect_error(
        stream.zeros::<u8>(all + 1),
        ErrorKind::OutOfMemory,
        &[&(all + 1).to_string(), &all.to_string()],
    );
    expect_error(stream.zeros::<u64>(usize::MAX / 4), ErrorKind::OutOfMemory, &["of 8 bytes"]);
    device.set_pinned_limit(4096);
    expect_error(device.pinned::<u8>(5000), ErrorKind::OutOfMemory, &["5000", "4096"]);
    assert_eq!(
        expect_error(device.pin(payload(1, 2000)), ErrorKind::OutOfMemory, &["8000"]).take_buffer(),
        Some(payload(1, 2000))
    );

    let _all_pinned = device.pinned::<u8>(4096)?;
    stall(&stream).end_soon();
    assert!(stream.buffer_from(payload(2, 400_000))?.to_vec()? == payload(2, 400_000));
    assert!(device.stats().unstaged_copies > 0);
    assert_eq!(device.stats().peak_pinned_bytes, 4096);
    Ok(())
}

#[test]
fn dropping_does_not_block_and_the_cache_is_released_before_failing() -> Result<()> {
    let device = own_device();
    device.set_memory_limit(1 << 20);
    let (stream, other) = (device.stream()?, device.stream()?);
    let held = stall(&stream);
    drop(stream.zeros::<u8>(700 << 10)?);
    assert_eq!(device.stats().host_waits, 0);
    held.end_soon();
    assert!(other.zeros::<u8>(900 << 10)?.to_vec()?.iter().all(|&byte| byte == 0));
    Ok(())
}
