//! No failure is lost, and none is kept once it has been handled.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll, Waker};

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, in_child, own_device, scaled, stall, stream};

use crate::kernels::{count_up, fail, mix};

#[track_caller]
fn expect_planted<T>(outcome: Result<T>) {
    expect_error(outcome, ErrorKind::KernelPanic, &["planted failure"]);
}

fn synchronize_on_another_thread(stream: &Stream) -> Result<()> {
    std::thread::scope(|threads| threads.spawn(|| stream.synchronize()).join().unwrap())
}

#[test]
fn failed_work_fails_while_another_thread_synchronizes_its_stream() -> Result<()> {
    let stream = own_device().stream()?;
    // Large enough to be checked for poison first, and read afterwards.
    let (mut small, mut large) = (stream.zeros(4)?, stream.zeros(9 << 20)?);
    expect_planted(fail(&stream, 1, &mut large)?.wait());
    let successes = std::thread::scope(|threads| {
        let worker = threads.spawn(|| {
            let reads = (0..5).filter(|_| stream.to_vec(&large).is_ok()).count();
            let mut launch = || fail(&stream, 1, write_only(&mut small))?.wait();
            reads + (0..500).filter(|_| launch().is_ok()).count()
        });
        while !worker.is_finished() {
            let _ = stream.synchronize();
            std::thread::yield_now();
        }
        worker.join().unwrap()
    });
    assert_eq!(successes, 0);
    Ok(())
}

#[test]
fn a_scope_fails_though_another_thread_heard_of_its_failure_first() -> Result<()> {
    let stream = own_device().stream()?;
    let mut y = stream.zeros(4)?;
    expect_planted(stream.scope(|s| {
        fail(s, 1, &mut y)?;
        expect_planted(synchronize_on_another_thread(&stream));
        Ok(())
    }));
    // What its own thread has handled is not given again.
    stream.scope(|s| {
        fail(s, 1, write_only(&mut y))?;
        expect_planted(stream.synchronize());
        Ok(())
    })
}

#[test]
fn an_unseen_panic_outlives_its_stream_and_spares_the_next() -> Result<()> {
    let device = own_device();
    let stream = device.stream()?;
    fail(&stream, 1, &mut stream.zeros(4)?)?;
    stream.event()?.wait()?;
    drop(stream);
    device.stream()?.synchronize()?;
    expect_planted(device.synchronize());
    device.synchronize()
}

#[test]
fn the_failures_of_very_many_dropped_streams_are_counted() -> Result<()> {
    let device = own_device();
    for _ in 0..300 {
        let stream = device.stream()?;
        fail(&stream, 1, &mut stream.zeros(4)?)?;
        stream.event()?.wait()?;
    }
    drop(device.stream()?);
    (0..256).for_each(|_| expect_planted(device.synchronize()));
    expect_error(device.synchronize(), ErrorKind::KernelPanic, &["44 more", "planted failure"]);
    device.synchronize()
}

#[test]
fn an_error_from_poll_comes_from_wait_too() -> Result<()> {
    let stream = stream();
    let (mut poisoned, mut host) = (stream.zeros(4)?, vec![0; 4]);
    expect_planted(fail(&stream, 1, &mut poisoned)?.wait());
    stream.scope(|s| {
        let mut done = s.download(&poisoned, &mut host)?;
        let context = &mut Context::from_waker(Waker::noop());
        expect_planted(loop {
            if let Poll::Ready(outcome) = std::pin::Pin::new(&mut done).poll(context) {
                break outcome;
            }
        });
        expect_planted(done.map(|values| values.len()).wait());
        Ok(())
    })
}

#[test]
fn handled_errors_are_forgotten() -> Result<()> {
    // In a process of its own, since it counts the allocations of all threads.
    if in_child(&[]).is_some() {
        return Ok(());
    }
    let device = own_device();
    let (stream, token) = (device.stream()?, device.cancel_token()?);
    let mut y = stream.zeros(4)?;
    token.cancel();
    let before = crate::pools::live_allocations();
    for round in 0..2000 {
        let done = count_up(&stream.cancellable(&token), 4, 0, write_only(&mut y))?;
        if round % 2 == 0 {
            expect_error(done.wait(), ErrorKind::Cancelled, &[]);
        } else {
            drop(done);
            expect_error(y.to_vec(), ErrorKind::Cancelled, &[]);
        }
    }
    let growth = crate::pools::live_allocations() - before;
    assert!(growth < 500, "{growth} allocations are left");
    Ok(())
}

#[test]
fn a_long_chain_of_streams_needs_little_stack() -> Result<()> {
    let device = own_device();
    let count = scaled(1000, 5000);
    let streams = (0..count).map(|_| device.stream()).collect::<Result<Vec<_>>>()?;
    let (ones, mut y) = (streams[0].buffer_from(&[1])?, streams[0].zeros(1)?);
    mix(&streams[0], 1, 1, &ones, &mut y)?.wait()?;
    let held = stall(&streams[0]);
    streams.iter().try_for_each(|stream| mix(stream, 1, 1, &ones, &mut y).map(drop))?;
    drop(held);
    let reader = std::thread::Builder::new().stack_size(192 << 10).spawn(move || y.to_vec());
    assert_eq!(reader.unwrap().join().unwrap()?, [count as u32 + 1]);
    Ok(())
}

#[test]
fn a_pinned_buffer_does_not_hide_the_fault_that_cut_its_download_short() -> Result<()> {
    let stream = own_device().stream()?;
    let (x, mut pinned) = (stream.zeros::<u32>(4)?, stream.device().pinned(4)?);
    let held = stall(&stream);
    std::mem::forget(stream.download(&x, &mut pinned)?);
    warplend::testing::inject_fault(stream.device());
    held.end_soon();
    let payload = catch_unwind(AssertUnwindSafe(|| pinned[0])).unwrap_err();
    assert!(payload.downcast_ref::<String>().unwrap().contains("has faulted"));
    // The program knows now, and may use its memory for something else.
    pinned.fill(5);
    assert_eq!(pinned[..], [5; 4]);
    Ok(())
}
