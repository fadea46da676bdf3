//! Streams order themselves, and no more than they must.

use warplend::prelude::*;
use warplend::{Priority, Result};
use warplend_kernels::Vector;
use warplend_tests::{device, in_child, own_device, scaled, stall, stream};

use crate::kernels::{count_up, mix, payload};

#[test]
fn a_write_or_a_drop_waits_for_a_slow_reader_behind_a_fast_one() -> Result<()> {
    let device = own_device();
    let n = scaled(1000, 1 << 22);
    for drops in [false, true] {
        let [a, b, c] = [device.stream()?, device.stream()?, device.stream()?];
        let mut x = c.buffer_from(payload(1, n))?;
        let mut slow = a.zeros(n)?;
        let mut fast = b.zeros(n)?;
        device.synchronize()?;
        let held = stall(&a);
        a.copy(&x, &mut slow)?;
        b.copy(&x, &mut fast)?;
        if drops {
            drop(x);
            x = c.scratch(n)?;
        }
        c.fill(&mut x, 9)?;
        held.end_soon();
        assert_eq!(x.to_vec()?[0], 9);
        assert!(slow.to_vec()? == payload(1, n));
        assert!(fast.to_vec()? == payload(1, n));
    }
    Ok(())
}

#[test]
fn memory_is_not_reused_under_another_stream_even_a_dropped_one() -> Result<()> {
    let device = own_device();
    let n = scaled(1000, 1 << 22);
    let (a, b) = (device.stream()?, device.stream()?);
    let (x, mut y) = (a.buffer_from(payload(2, n))?, b.zeros(n)?);
    let held = stall(&b);
    mix(&b, n, 0, &x, &mut y)?;
    drop((x, b));
    a.fill(&mut a.scratch(n)?, 9u32)?;
    held.end_soon();
    assert!(y.to_vec()? == payload(2, n));
    Ok(())
}

/// In a process of its own, since another test's allocation or first launch may wait for the GPU.
#[test]
fn independent_work_overlaps_also_on_readers_and_on_the_parts_of_a_buffer() -> Result<()> {
    if in_child(&[]).is_some() {
        return Ok(());
    }
    let a = stream();
    let b = device().stream_with_priority(Priority::High)?;
    let (x, mut y) = (a.buffer_from(payload(3, 4))?, a.zeros(8)?);
    let (mut low, mut high) = y.split_at_mut(4);
    mix(&a, 4, 0, &x, &mut low)?.wait()?;
    let held = stall(&a);
    let slow = mix(&a, 4, 1, &x, &mut low)?;
    mix(&b, 4, 1, &x, &mut high)?.wait()?;
    assert!(held.is_on());
    assert!(!slow.is_done());
    Ok(())
}

#[test]
fn one_stream_pays_no_waits() -> Result<()> {
    let stream = own_device().stream()?;
    let (x, mut y) = (stream.zeros(4)?, stream.zeros(4)?);
    (0..600).try_for_each(|_| mix(&stream, 4, 1, &x, &mut y).map(drop))?;
    let stats = stream.device().stats();
    assert_eq!((stats.launches, stats.stream_waits, stats.host_waits), (600, 0, 0));
    Ok(())
}

#[test]
fn three_host_threads_create_launch_and_drop() -> Result<()> {
    let (stream, mut y) =
        std::thread::spawn(|| (stream(), stream().zeros(100).unwrap())).join().unwrap();
    let (done, y) =
        std::thread::spawn(move || (count_up(&stream, 100, 0, &mut y).unwrap(), y)).join().unwrap();
    assert_eq!(
        std::thread::spawn(move || done.wait().and(y.to_vec())).join().unwrap()?,
        payload(0, 100)
    );
    Ok(())
}

#[test]
fn events_forks_and_joins_order_work_that_shares_nothing() -> Result<()> {
    let (main, other) = (stream(), stream());
    let (start, held) = (main.event()?, stall(&main));
    let branch = main.fork()?;
    let forked = branch.event()?;
    other.wait_for(&forked)?;
    main.join(&other)?;
    let end = other.event()?;
    std::thread::sleep(std::time::Duration::from_millis(5));
    assert!(!(forked.is_done() || end.is_done()) || !held.is_on());
    drop(held);
    assert!(end.since(&start)? > std::time::Duration::ZERO);
    assert!(forked.is_done());
    main.synchronize()
}

#[test]
fn a_vector_is_normalised_on_three_streams_with_no_host_wait() -> Result<()> {
    let device = own_device();
    let [a, b, c] = [device.stream()?, device.stream()?, device.stream()?];
    let data: Vec<f64> = vec![3.0, 4.0];
    let mut x = Vector::from_slice(&a, &data)?;
    let before = device.stats().host_waits;
    let norm = x.norm2(&a)?;
    let inv = (1.0 / &norm).eval(&b)?;
    x.scale(&c, &inv)?;
    assert_eq!(device.stats().host_waits, before);
    assert_eq!(x.to_vec()?, [3.0 * 0.2, 4.0 * 0.2]);
    Ok(())
}
