//! Host memory is never touched after its owner has let go of it.

use std::mem::{ManuallyDrop, forget};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::task::{Context, Waker};

use warplend::prelude::*;
use warplend::{ErrorKind, Pod, Result};
use warplend_tests::{expect_error, own_device, scaled, stall, stream};

use crate::kernels::{fail, mix, payload};

fn poll_once(done: &mut Completion<'_>) {
    let _ = std::pin::Pin::new(done).poll(&mut Context::from_waker(Waker::noop()));
}

const LEAKS: [fn(Completion<'_>); 4] = [
    |done| forget(done),
    |done| _ = ManuallyDrop::new(done),
    |done| {
        struct Cycle<'a>(#[expect(dead_code)] Completion<'a>, std::cell::RefCell<Option<Rc<Self>>>);
        let cycle = Rc::new(Cycle(done, None.into()));
        cycle.1.replace(Some(Rc::clone(&cycle)));
    },
    |mut done| {
        poll_once(&mut done);
        forget(done);
    },
];

#[test]
fn a_leaked_upload_gets_the_old_values() -> Result<()> {
    let stream = stream();
    let n = scaled(1000, 1 << 20);
    for leak in LEAKS {
        let [mut a, mut b, mut c] = [stream.zeros(n)?, stream.zeros(n)?, stream.zeros(n)?];
        let (mut plain, mut pinned) = (payload(1, n), stream.device().pinned_from(&payload(2, n))?);
        let held = stall(&stream);
        leak(stream.upload(&plain, &mut a)?);
        leak(mix(&stream, n, 0, &plain, &mut b)?);
        leak(stream.upload(pinned.view(..), &mut c)?);
        plain.fill(0);
        drop(plain);
        held.end_soon();
        pinned.fill(0);
        assert!(
            [a.to_vec()?, b.to_vec()?, c.to_vec()?]
                == [payload(1, n), payload(1, n), payload(2, n)]
        );
    }
    Ok(())
}

#[test]
fn a_leaked_download_touches_no_freed_memory() -> Result<()> {
    let stream = stream();
    let n = scaled(1000, 1 << 20);
    let source = stream.buffer_from(payload(3, n))?;
    for leak in LEAKS {
        let mut kept = vec![7; n];
        let mut freed = vec![7; n];
        let mut pinned = stream.device().pinned(n)?;
        let held = stall(&stream);
        leak(stream.download(&source, &mut kept)?);
        leak(mix(&stream, n, 0, &source, &mut freed)?);
        leak(stream.download(&source, &mut pinned.view_mut(..))?);
        drop(freed);
        held.end_soon();
        assert!(pinned[..] == payload(3, n));
        stream.synchronize()?;
        assert!(kept == vec![7; n] || stream.device().is_gpu() && kept == payload(3, n));
    }
    Ok(())
}

#[test]
fn a_scope_waits_for_leaked_work_also_after_a_panic() -> Result<()> {
    let stream = stream();
    let n = 300_000;
    let x = payload(4, n);
    let mut y = vec![0; n];
    let mut buffer = stream.zeros(n)?;
    let body = || {
        stream.scope::<()>(|s| {
            let held = stall(&stream);
            forget(s.upload(&x, &mut buffer)?);
            forget(s.on(&stream.device().stream()?).download(&buffer, &mut y)?);
            held.end_soon();
            panic!("leaving early")
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(body)).is_err());
    drop(x);
    assert!(y == payload(4, n));
    Ok(())
}

#[test]
fn a_scope_returns_at_once_and_hands_its_borrow_back() -> Result<()> {
    let stream = own_device().stream()?;
    let n = scaled(400_000, 10 << 20);
    let x = payload(5, n);
    let mut y = vec![0; n];
    let mut z = vec![1; n];
    let mut buffer = stream.zeros(n)?;
    stream.scope(|s| {
        let held = stall(&stream);
        s.upload(&x, &mut buffer)?;
        mix(s, n, 1, &x, &mut z)?;
        let pending = s.download(&buffer, &mut y[..])?;
        assert_eq!(stream.device().stats().host_waits, 0);
        drop(held);
        pending.wait()?[0] += 1;
        Ok(())
    })?;
    assert_eq!(y[0], x[0] + 1);
    assert!(y[1..] == x[1..]);
    assert!(z.iter().zip(&x).all(|(z, x)| *z == x.wrapping_add(1)));
    Ok(())
}

#[test]
fn leaving_early_finishes_the_work_first() -> Result<()> {
    let stream = stream();
    let n = scaled(1000, 1 << 20);
    let source = stream.buffer_from(payload(6, n))?;
    let exits: [fn(Completion<'_>) -> Result<()>; 3] = [
        |_done| Device::cuda(99).map(drop),
        |_done| panic!("leaving early"),
        |mut done| {
            poll_once(&mut done);
            Ok(())
        },
    ];
    for exit in exits {
        let mut y = vec![0; n];
        stall(&stream).end_soon();
        let _ = catch_unwind(AssertUnwindSafe(|| exit(stream.download(&source, &mut y)?)));
        assert!(y == payload(6, n));
    }
    Ok(())
}

#[test]
fn a_helper_that_moves_its_buffer_into_an_upload_never_waits() -> Result<()> {
    let device = own_device();
    let stream = device.stream()?;
    let n = 500;
    let mut buffer = stream.zeros(1000 * n)?;
    let held = stall(&stream);
    for (seed, mut part) in buffer.chunks_mut(n).enumerate() {
        match seed % 2 {
            0 => drop(stream.upload(payload(seed, n), &mut part)?),
            _ => drop(stream.upload(device.pinned_from(&payload(seed, n))?, &mut part)?),
        }
    }
    assert_eq!(device.stats().host_waits, 0);
    drop(held);
    assert!(buffer.to_vec()?.chunks(n).enumerate().all(|(seed, part)| part == payload(seed, n)));
    Ok(())
}

#[test]
fn a_released_pinned_block_is_not_reused_under_its_upload() -> Result<()> {
    let device = own_device();
    let n = scaled(1000, 1 << 20);
    let stream = device.stream()?;
    let (mut a, mut b) = (stream.zeros(n)?, stream.zeros(n)?);
    let held = stall(&stream);
    drop(stream.upload(device.pinned_from(&payload(1, n))?, &mut a)?);
    drop(stream.upload(device.pinned_from(&payload(2, n))?, &mut b)?);
    drop(held);
    assert!(a.to_vec()? == payload(1, n));
    assert!(b.to_vec()? == payload(2, n));
    Ok(())
}

#[test]
fn downloads_larger_than_the_staging_cap_finish_in_reverse_order() -> Result<()> {
    let device = own_device();
    let n = scaled(1 << 19, 1 << 24);
    device.set_pinned_limit(1 << 20);
    let stream = device.stream()?;
    let (a, b) = (stream.buffer_from(payload(1, n))?, stream.buffer_from(payload(2, n))?);
    let mut x = vec![0; n];
    let mut y = vec![0; n];
    let held = stall(&stream);
    let (first, second) = (stream.download(&a, &mut x)?, stream.download(&b, &mut y)?);
    drop(held);
    stream.synchronize()?;
    second.wait().and(first.wait())?;
    assert!(x == payload(1, n));
    assert!(y == payload(2, n));
    assert!(device.stats().peak_pinned_bytes <= 1 << 20);
    Ok(())
}

#[test]
fn three_failed_guards_give_one_error_and_no_panic() {
    let stream = stream();
    let run = |[a, b, c]: &mut [[u32; 4]; 3]| {
        let (first, _second, _third) =
            (fail(&stream, 4, a)?, fail(&stream, 4, b)?, fail(&stream, 4, c)?);
        first.wait()
    };
    expect_error(run(&mut Default::default()), ErrorKind::KernelPanic, &["planted failure"]);
}

#[test]
fn a_dropped_guard_does_not_hide_a_failure() -> Result<()> {
    let stream = stream();
    let dropped = catch_unwind(AssertUnwindSafe(|| drop(fail(&stream, 4, &mut [0; 4]))));
    assert!(dropped.unwrap_err().downcast_ref::<String>().unwrap().contains("planted failure"));

    drop(fail(&stream, 4, &mut stream.zeros(4)?)?);
    expect_error(
        stream.fill(&mut stream.zeros(1)?, 1u32)?.wait(),
        ErrorKind::KernelPanic,
        &["planted failure"],
    );
    stream.synchronize()?;

    let mut buffers = [stream.zeros(4)?, stream.zeros(4)?, stream.zeros(4)?];
    let [a, b, c] = &mut buffers;
    let outcomes =
        warplend::wait_all([fail(&stream, 4, a)?, stream.fill(b, 1)?, fail(&stream, 4, c)?]);
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true, false]);
    Ok(())
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(512))]
struct OverAligned([u8; 512]);

#[kernel(instances(T = [OverAligned, [u32; 0]]))]
fn takes_slice<T: Pod>(_x: &[T]) {}

#[kernel(instances(T = [OverAligned, [u32; 0]]))]
fn takes_scalar<T: Pod>(_x: &T) {}

#[kernel(instances(T = [OverAligned, [u32; 0]]))]
fn takes_output<T: Pod>(_y: Disjoint<T>) {}

#[test]
fn host_arguments_get_the_element_checks_of_device_buffers() {
    fn check<T: Pod + Send + Sync>(problem: &str) {
        let stream = stream();
        let value = T::zeroed();
        let refused = |outcome| expect_error(outcome, ErrorKind::InvalidInput, &[problem, "256"]);
        let owned = refused(takes_slice::<T>(&stream, 1, vec![value; 2]).map(drop));
        assert_eq!(owned.take_buffer::<Vec<T>>().unwrap().len(), 2);
        refused(takes_slice::<T>(&stream, 1, &[value; 2]).map(drop));
        refused(takes_scalar::<T>(&stream, 1, value).map(drop));
        refused(takes_output::<T>(&stream, 1, &mut [value; 2]).map(drop));
    }
    check::<OverAligned>("alignment 512");
    check::<[u32; 0]>("size 0");
}
