//! Choosing a device, faults, and the timeline.

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, gpu, in_child, own_device, stall, stream};

use crate::asynchrony::block_on;
use crate::kernels::count_up;

#[test]
fn without_a_gpu_auto_gives_the_cpu_and_says_why() -> Result<()> {
    if in_child(&[("CUDA_VISIBLE_DEVICES", ""), ("WARPLEND_DEVICE", "")]).is_none() {
        assert!(Device::auto()?.why_cpu().unwrap().contains("driver"));
        assert_eq!(Device::cuda_count(), 0);
        expect_error(Device::cuda(0), ErrorKind::Unavailable, &["driver"]);
    }
    Ok(())
}

#[test]
fn a_bad_choice_of_device_is_an_error() {
    if in_child(&[("WARPLEND_DEVICE", "gpu")]).is_none() {
        expect_error(Device::auto(), ErrorKind::InvalidInput, &["`gpu`", "cuda:N"]);
    }
}

fn everything_fails_after(stream: &Stream, fault: impl FnOnce() -> Result<()>) -> Result<()> {
    let other = stream.device().stream()?;
    let mut y = stream.zeros(4)?;
    let mut host = vec![0; 4];
    count_up(stream, 4, 0, &mut y)?.wait()?;
    let held = stall(stream);
    let (sender, receiver) = std::sync::mpsc::channel();
    let late = fault();
    let waiters = (
        count_up(stream, 4, 0, &mut y),
        other.download(&y, &mut host),
        other.download(
            &y,
            stream.device().pinned(4).unwrap_or_else(|_| Device::cpu().pinned(4).unwrap()),
        ),
    );
    held.end_soon();
    if let Ok(done) = waiters.2 {
        done.on_done(move |outcome| sender.send(outcome.map(drop)).unwrap());
        expect_error(receiver.recv().unwrap(), ErrorKind::Fault, &["faulted"]);
    }
    expect_error(waiters.0.and_then(block_on), ErrorKind::Fault, &[]);
    expect_error(waiters.1.and_then(Completion::wait), ErrorKind::Fault, &[]);
    expect_error(stream.synchronize(), ErrorKind::Fault, &[]);
    assert!(stream.device().is_faulted());
    late
}

#[test]
fn a_fault_fails_all_later_calls() -> Result<()> {
    let stream = own_device().stream()?;
    everything_fails_after(&stream, || {
        warplend::testing::inject_fault(stream.device());
        Ok(())
    })
}

/// # Safety
/// It faults.
#[kernel]
unsafe fn write_to(address: usize) {
    // SAFETY: none; the test wants the fault.
    unsafe { (address as *mut u32).write_volatile(1) };
}

#[test]
#[ignore = "needs a GPU"]
fn a_hardware_fault_reaches_every_waiter() -> Result<()> {
    if in_child(&[]).is_some() {
        return Ok(());
    }
    let stream = gpu();
    // SAFETY: the first writes a buffer. The second ends the context of this process alone.
    unsafe {
        write_to(&stream, 1, stream.zeros::<u32>(1)?.view(..).address() as usize)?.wait()?;
        everything_fails_after(&stream, || write_to(&stream, 1, 8).map(drop))
    }
}

#[test]
fn the_timeline_shows_kernels_copies_waits_and_where_the_host_blocked() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    if in_child(&[("WARPLEND_TRACE", file.path().to_str().unwrap())]).is_none() {
        let (a, b) = (stream(), stream());
        let (mut y, held) = (a.zeros(4)?, stall(&a));
        count_up(&a, 4, 0, &mut y)?;
        held.end_soon();
        return b.to_vec(&y).map(drop);
    }
    let events: Vec<serde_json::Value> = serde_json::from_reader(file).unwrap();
    for name in ["count_up", "download", "stream wait", "blocked at tests/runtime/setup.rs:"] {
        assert!(
            events.iter().any(|event| event["name"].as_str().unwrap().starts_with(name)),
            "no {name} in {events:?}"
        );
    }
    Ok(())
}

#[test]
fn the_timeline_names_the_callers_line_for_waits_inside_copies() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    if in_child(&[("WARPLEND_TRACE", file.path().to_str().unwrap())]).is_none() {
        let stream = stream();
        // The second length is past those that are staged in one block.
        for len in [100, 40 << 20] {
            let mut host = vec![1u8; len];
            let mut buffer = stream.buffer_from(&host)?;
            stall(&stream).end_soon();
            stream.upload(&host, &mut buffer)?.wait()?;
            stall(&stream).end_soon();
            stream.download(&buffer, &mut host)?.wait()?;
            stream.to_vec(&buffer)?;
        }
        return Ok(());
    }
    let events: Vec<serde_json::Value> = serde_json::from_reader(file).unwrap();
    let names = events.iter().map(|event| event["name"].as_str().unwrap());
    let places: Vec<_> = names.filter_map(|name| name.strip_prefix("blocked at ")).collect();
    assert!(!places.is_empty());
    assert!(places.iter().all(|place| place.starts_with("tests/")), "{places:?}");
    Ok(())
}
