//! An error of the driver, at the worst moment, leaves no work unordered.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};

use warplend::prelude::*;
use warplend::testing::{fail_next_submit_halfway, fail_next_wait};
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, in_child, own_device, stall};

use crate::kernels::{fail, mix, payload};
use crate::usage::live_allocations;

#[test]
fn a_submit_that_fails_halfway_is_still_ordered_and_poisons_its_outputs() -> Result<()> {
    let device = own_device();
    let (a, b) = (device.stream()?, device.stream()?);
    let (mut x, mut y, mut z) = (a.buffer_from(payload(1, 4))?, a.zeros(4)?, a.zeros(4)?);
    let graph = a.record(|r| mix(r, 4, 0, &x, &mut y).and(mix(r, 4, 0, &x, &mut z)).map(drop))?;
    // Nothing is left to load during the stall.
    a.replay(&graph)?;
    a.fill(&mut y, 0)?;
    a.fill(&mut z, 0)?.wait()?;
    let held = stall(&a);
    fail_next_submit_halfway(&device);
    expect_error(a.replay(&graph), ErrorKind::Driver, &["a test said so"]);
    b.fill(&mut x, 9)?;
    assert_eq!(device.stats().stream_waits, 1, "the fill must wait for the refused reader");
    held.end_soon();
    expect_error(b.to_vec(&y), ErrorKind::Driver, &["a test said so"]);
    expect_error(b.to_vec(&z), ErrorKind::Driver, &["a test said so"]);

    // A loop that makes no round cures the poison, and so shows what the replay has written.
    let mut never = b.scalar(0)?;
    b.replay(&b.record(|r| {
        r.repeat_while(&mut never, |r, _| r.fill(&mut y, 9).and(r.fill(&mut z, 9)).map(drop))
    })?)?;
    assert_eq!(y.to_vec()?, payload(1, 4));
    assert_eq!(z.to_vec()?, [0; 4]);
    device.synchronize()
}

#[test]
fn refused_work_leaves_nothing_behind() -> Result<()> {
    // In a process of its own, since it counts the allocations of all threads.
    if in_child(&[]).is_some() {
        return Ok(());
    }
    let stream = own_device().stream()?;
    let mut y = stream.zeros(4)?;
    expect_error(fail(&stream, 1, &mut y)?.wait(), ErrorKind::KernelPanic, &[]);
    let graph = stream.record(|r| fail(r, 1, &mut y).and(fail(r, 1, &mut y)).map(drop))?;
    let before = live_allocations();
    for _ in 0..500 {
        fail_next_submit_halfway(stream.device());
        expect_error(stream.replay(&graph), ErrorKind::Driver, &["a test said so"]);
        stream.synchronize()?;
    }
    let growth = live_allocations().saturating_sub(before);
    assert!(growth < 250, "{growth} allocations are left");
    Ok(())
}

#[test]
fn a_future_is_woken_again_after_a_poll_that_failed() -> Result<()> {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }
    let stream = own_device().stream()?;
    let mut y = stream.zeros(4)?;
    let held = stall(&stream);
    let mut done = stream.fill(&mut y, 1u32)?;
    let (sender, wakes) = mpsc::channel();
    let waker = Waker::from(Arc::new(Signal(sender)));
    let mut is_pending =
        || std::pin::Pin::new(&mut done).poll(&mut Context::from_waker(&waker)).is_pending();
    // At first a future wakes itself, and no other thread watches it.
    is_pending();
    std::thread::sleep(std::time::Duration::from_millis(1));
    wakes.try_iter().for_each(drop);
    // On a GPU the stall may end by itself.
    if is_pending() {
        fail_next_wait(stream.device());
        wakes.recv().unwrap();
        if is_pending() {
            drop(held);
            wakes.recv().unwrap();
            assert!(!is_pending());
        }
    }
    Ok(())
}

#[test]
fn a_pinned_buffer_is_not_handed_out_after_a_wait_that_failed() -> Result<()> {
    let stream = own_device().stream()?;
    let (x, mut pinned) = (stream.buffer_from(payload(1, 4))?, stream.device().pinned(4)?);
    let held = stall(&stream);
    std::mem::forget(stream.download(&x, &mut pinned)?);
    fail_next_wait(stream.device());
    let panic = catch_unwind(AssertUnwindSafe(|| pinned[0])).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("a test said so"));
    held.end_soon();
    assert_eq!(pinned[..], payload(1, 4));
    Ok(())
}
