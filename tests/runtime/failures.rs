//! No failure is lost, and none is kept once it has been handled.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Result};
use warplend_tests::{expect_error, in_child, own_device, scaled, stall, stream};

use crate::kernels::{count_up, fail, mix};
use crate::usage::live_allocations;

#[track_caller]
fn expect_planted<T>(outcome: Result<T>) {
    expect_error(outcome, ErrorKind::KernelPanic, &["planted failure"]);
}

fn on_another_thread<T: Send>(call: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|threads| threads.spawn(call).join().unwrap())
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
        expect_planted(on_another_thread(|| stream.synchronize()));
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
fn a_scope_fails_though_another_thread_read_its_output_first() -> Result<()> {
    let stream = own_device().stream()?;
    let mut y = stream.zeros(4)?;
    expect_planted(stream.scope(|s| {
        fail(s, 1, &mut y)?;
        expect_planted(on_another_thread(|| y.to_vec()));
        Ok(())
    }));
    // The error has been seen by now, but not by this body.
    expect_planted(stream.scope(|s| s.read_vec(&y).map(drop)));
    stream.synchronize()
}

#[test]
fn a_scope_does_not_repeat_what_its_body_has_handled() -> Result<()> {
    let stream = own_device().stream()?;
    let (mut x, mut y) = (stream.zeros(4)?, stream.zeros(4)?);
    stream.scope(|s| {
        let done = fail(s, 1, &mut x)?;
        expect_planted(on_another_thread(|| done.wait()));
        mix(s, 4, 1, &x, &mut y)?;
        fail(s, 1, write_only(&mut x))?;
        expect_planted(x.to_vec());
        Ok(())
    })
}

#[test]
fn a_large_read_notices_poison_that_comes_while_it_waits() -> Result<()> {
    let device = own_device();
    let (a, b) = (device.stream()?, device.stream()?);
    let mut large = a.zeros(9 << 20)?;
    let graph = b.record(|r| fail(r, 1, &mut large).map(drop))?;
    expect_planted(b.replay(&graph)?.wait());
    a.fill(&mut large, 0)?.wait()?;
    let held = stall(&a);
    let waits = device.stats().host_waits;
    std::thread::scope(|threads| {
        let reader = threads.spawn(|| a.to_vec(&large));
        while device.stats().host_waits == waits {
            std::thread::yield_now();
        }
        b.replay(&graph)?;
        // On a GPU the stall may have ended by itself, and then the read may have come first.
        let is_in_time = held.is_on();
        drop(held);
        let read = reader.join().unwrap();
        if is_in_time {
            expect_planted(read);
        }
        Ok(())
    })
}

#[test]
fn a_pipeline_loses_the_failure_of_no_worker() -> Result<()> {
    let device = own_device();
    // The second batch fails later than the first, if a helper takes it in time.
    let run = |second: &(dyn Fn() -> Result<()> + Sync)| {
        let started = AtomicUsize::new(0);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            device.pipeline().batch_len(1).run(&[0u32; 2], &mut [0u32; 2], |_, _, _, _| {
                let is_first = started.fetch_add(1, SeqCst) == 0;
                for _ in 0..1000 {
                    if started.load(SeqCst) == 1 {
                        std::thread::sleep(Duration::from_millis(1));
                    }
                }
                if is_first {
                    return Err(Error::new(ErrorKind::InvalidInput, "first"));
                }
                std::thread::sleep(Duration::from_millis(30));
                second()
            })
        }));
        (started.into_inner() == 2).then_some(outcome)
    };
    if let Some(outcome) = run(&|| Err(Error::new(ErrorKind::InvalidInput, "second"))) {
        let mut both =
            [outcome.unwrap(), device.synchronize()].map(|it| it.unwrap_err().to_string());
        both.sort();
        assert_eq!(both, ["first", "second"]);
    }
    if let Some(outcome) = run(&|| resume_unwind(Box::new(()))) {
        assert!(outcome.is_err(), "the panic is lost");
        expect_error(device.synchronize(), ErrorKind::InvalidInput, &["first"]);
    }
    device.synchronize()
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
    let stream = device.stream()?;
    let token = device.cancel_token()?;
    let mut y = stream.zeros(4)?;
    token.cancel();
    let before = live_allocations();
    for round in 0..2000 {
        let done = count_up(&stream.cancellable(&token), 4, 0, write_only(&mut y))?;
        if round % 2 == 0 {
            expect_error(done.wait(), ErrorKind::Cancelled, &[]);
        } else {
            drop(done);
            expect_error(y.to_vec(), ErrorKind::Cancelled, &[]);
        }
    }
    let growth = live_allocations().saturating_sub(before);
    assert!(growth < 500, "{growth} allocations are left");
    Ok(())
}

#[test]
fn a_long_scope_forgets_what_it_has_handled() -> Result<()> {
    // In a process of its own, since it counts the allocations of all threads.
    if in_child(&[]).is_some() {
        return Ok(());
    }
    let stream = own_device().stream()?;
    let (mut y, mut rows) = (stream.zeros(1)?, vec![[0u32]; 1000]);
    expect_planted(fail(&stream, 1, &mut y)?.wait());
    stream.scope(|s| {
        let before = live_allocations();
        for row in &mut rows {
            fail(s, 1, write_only(&mut y))?;
            expect_planted(s.download(&y, row)?.wait());
        }
        let growth = live_allocations().saturating_sub(before);
        assert!(growth < 500, "{growth} allocations are left");
        Ok(())
    })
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
