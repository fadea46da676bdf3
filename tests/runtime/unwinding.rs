//! A panic in the user's code, wherever the runtime runs that, skips no wait and ends no thread.

use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::mpsc;
use std::time::Duration;

use warplend::prelude::*;
use warplend::raw::Hold;
use warplend::runner::{Runner, Settings, Task};
use warplend::{ErrorKind, Result, Scope};
use warplend_tests::{expect_error, own_device, stall};

use crate::kernels::payload;

/// Enough elements for a copy in the background.
const LEN: usize = 300_000;
/// A thread that has died never answers.
const PATIENCE: Duration = Duration::from_secs(60);

/// A panic's payload that panics again when it is dropped.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("in the payload's drop");
    }
}

#[kernel]
fn throw_bomb(_y: Cells<u32>) {
    #[cfg(not(target_arch = "nvptx64"))]
    panic_any(Bomb);
}

#[test]
fn a_scope_waits_though_held_work_panics_at_its_end() -> Result<()> {
    let stream = own_device().stream()?;
    let (x, mut y) = (stream.buffer_from(payload(1, LEN))?, vec![0; LEN]);
    let ended = catch_unwind(AssertUnwindSafe(|| {
        Hold::scope(&|| panic!("in the held work"), |hold| {
            stream.scope(|s| {
                let held = stall(&stream);
                s.download(&x, &mut y)?;
                held.end_soon();
                hold.arm();
                Ok(())
            })
        })
    }));
    let is_complete = y[LEN - 1] == payload(1, LEN)[LEN - 1];
    stream.synchronize()?;
    assert!(ended.is_err());
    assert!(is_complete, "the download outlived its scope");
    Ok(())
}

#[test]
fn a_scope_waits_though_a_kernels_payload_panics_when_it_is_dropped() -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let run = || -> Result<()> {
        let device = Device::cpu().separate()?;
        let (a, b) = (device.stream()?, device.stream()?);
        let x = b.buffer_from(payload(1, LEN))?;
        // The second shape spreads the kernel over the helper threads.
        for shape in [Launch::new(1, 1), Launch::new(64, 64)] {
            let (mut y, mut word) = (vec![0; LEN], [0]);
            let ended = a.scope(|s| {
                throw_bomb(s, shape, write_only(&mut word))?;
                s.on(&b).download(&x, &mut y).map(drop)
            });
            expect_error(ended, ErrorKind::KernelPanic, &[]);
            assert!(y == payload(1, LEN));
        }
        a.synchronize()
    };
    std::thread::spawn(move || sender.send(run()));
    receiver.recv_timeout(PATIENCE).expect("a panic escaped")
}

#[test]
fn the_watcher_survives_a_payload_that_panics_when_it_is_dropped() -> Result<()> {
    let stream = own_device().stream()?;
    let (sender, receiver) = mpsc::channel();
    let held = stall(&stream);
    stream.fill(&mut stream.zeros(1)?, 1u32)?.on_done(|_| panic_any(Bomb));
    stream.fill(&mut stream.zeros(1)?, 1u32)?.on_done(move |it| sender.send(it).unwrap());
    drop(held);
    receiver.recv_timeout(PATIENCE).expect("the watcher has died")
}

#[test]
fn a_runner_survives_payloads_that_panic_when_they_are_dropped() -> Result<()> {
    struct Throws;
    impl Task for Throws {
        fn run<'s>(&'s mut self, _: &Scope<'s, '_>) -> Result<()> {
            panic_any(Bomb)
        }
    }
    let runner = Runner::new(Settings::default().devices([own_device()]))?;
    for _ in 0..2 {
        let (sender, receiver) = mpsc::channel();
        runner.execute_with(Throws, move |outcome| {
            sender.send(outcome.result).unwrap();
            panic_any(Bomb)
        });
        let result = receiver.recv_timeout(PATIENCE).expect("the task was never reported");
        expect_error(result, ErrorKind::TaskPanic, &[]);
    }
    Ok(())
}
