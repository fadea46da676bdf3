//! An error of the driver, at the worst moment, leaves no work unordered.

use std::panic::{AssertUnwindSafe, catch_unwind};

use warplend::prelude::*;
use warplend::testing::{fail_next_submit_halfway, fail_next_wait};
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, own_device, stall};

use crate::kernels::{mix, payload};

#[test]
fn a_submit_that_fails_halfway_is_still_ordered_and_poisons_its_outputs() -> Result<()> {
    let device = own_device();
    let (a, b) = (device.stream()?, device.stream()?);
    let (mut x, mut y) = (a.buffer_from(payload(1, 4))?, a.zeros(4)?);
    mix(&a, 4, 0, &x, &mut y)?.wait()?;
    let held = stall(&a);
    fail_next_submit_halfway(&device);
    expect_error(mix(&a, 4, 1, &x, &mut y), ErrorKind::Driver, &["a test said so"]);
    b.fill(&mut x, 9)?;
    assert_eq!(device.stats().stream_waits, 1, "the fill must wait for the refused reader");
    held.end_soon();
    expect_error(b.to_vec(&y), ErrorKind::Driver, &["a test said so"]);
    b.fill(&mut y, 9)?;
    assert_eq!(y.to_vec()?, [9; 4]);
    device.synchronize()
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
