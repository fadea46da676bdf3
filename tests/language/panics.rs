//! A kernel's panic is an error with its place, and the device goes on.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use warplend::prelude::*;
use warplend::{ErrorKind, Result};
use warplend_tests::{expect_error, in_child, stream};

const FIRST: u32 = line!() + 7;

#[kernel(block = 64)]
fn misbehave(t: Thread, how: u32, x: &[u32], tile: Shared<[u32; 64]>, arena: Arena, y: Cells<u32>) {
    let me = t.local_index();
    let value = match if t.global_index() == 69 { how } else { 99 } {
        // One case to a line.
        0 => x[me],
        1 => x.get(me).copied().unwrap(),
        2 => 7 / x[0],
        3 => y.get(me + 200),
        4 => arena.view::<u32>(4, 3).len() as u32,
        5 => arena.view::<u32>(2, 1).len() as u32,
        6 => panic!("thread {me} gives up on {x:?}"),
        7 => x.get(me).copied().expect("a stated reason"),
        _ => 1,
    };
    tile.set(me, value);
    t.sync_block();
    y.set(t.global_index(), t.warp_reduce(tile.get(me), |a, b| a + b));
}

#[test]
fn a_panic_before_a_barrier_gives_its_line_thread_and_message() -> Result<()> {
    let stream = stream();
    let mut y = [0; 128];
    let messages = [
        "the len is 2 but the index is 5",
        "on a `None` value",
        "divide by zero",
        "the len is 128 but the index is 205",
        "12 bytes at offset 4 is out of bounds: the arena has 12",
        "offset 2 is misaligned",
        "thread 5 gives up on [0, 8]",
        "a stated reason",
    ];
    for (how, message) in (0..).zip(messages) {
        let place = format!("`misbehave` panicked at {}:{}:", file!(), FIRST + how);
        expect_error(
            misbehave(&stream, 128, how, &[0, 8], 12, &mut y)?.wait(),
            ErrorKind::KernelPanic,
            &[&place, "block [1, 0, 0], thread [5, 0, 0]", message],
        );
        misbehave(&stream, 128, 99, &[0, 8], 12, &mut y)?.wait()?;
        assert_eq!(y, [32; 128]);
    }
    Ok(())
}

#[kernel(block = 64)]
fn refuse_to_combine(t: Thread) {
    t.block_reduce(t.global_index() as u32, |own, other| {
        assert!(own != 101 || other != 117, "these do not combine");
        own
    });
}

#[test]
fn a_panic_in_a_reduction_names_the_thread_that_combines() -> Result<()> {
    expect_error(
        refuse_to_combine(&stream(), 128)?.wait(),
        ErrorKind::KernelPanic,
        &["block [1, 0, 0], thread [37, 0, 0]", "these do not combine"],
    );
    Ok(())
}

#[kernel]
fn overflow(x: u8, y: Cells<u8>) {
    y.set(0, x + 200);
}

#[test]
fn overflow_is_checked_exactly_where_the_hosts_build_checks_it() -> Result<()> {
    assert_eq!(
        overflow(&stream(), Launch::new(1, 1), 100, &mut [0])?.wait().is_err(),
        cfg!(debug_assertions)
    );
    Ok(())
}

#[kernel(cooperative, block = 32)]
fn abandon_the_grid(t: Thread) {
    assert!(t.block_index() != 1, "no barrier for me");
    t.sync_grid();
}

#[test]
fn a_panic_frees_the_blocks_at_a_grid_barrier() -> Result<()> {
    expect_error(
        abandon_the_grid(&stream(), 96)?.wait(),
        ErrorKind::KernelPanic,
        &["no barrier for me"],
    );
    Ok(())
}

struct MeetOnExit<'k>(Thread<'k>);

impl Drop for MeetOnExit<'_> {
    fn drop(&mut self) {
        self.0.block_reduce(1, u32::max);
        self.0.sync_block();
    }
}

#[kernel(block = 32)]
fn guarded(t: Thread, x: &[u32], out: Cells<u32>) {
    let _guard = MeetOnExit(t);
    let sum = t.block_reduce(1, |a, b| a + b);
    out.set(t.local_index(), sum + x[t.local_index()]);
}

#[test]
fn a_barrier_in_a_destructor_does_not_turn_a_panic_into_an_abort() -> Result<()> {
    if in_child(&[]).is_none() {
        let outcome = guarded(&stream(), 32, &[0; 20], &mut [0; 32])?.wait();
        expect_error(outcome, ErrorKind::KernelPanic, &["the len is 20"]);
    }
    Ok(())
}

#[test]
fn barriers_work_in_a_launch_that_the_host_makes_during_its_own_panic() {
    struct LaunchOnExit<'a>(&'a mut [u32; 32]);
    impl Drop for LaunchOnExit<'_> {
        fn drop(&mut self) {
            guarded(&stream(), 32, &[0; 32], self.0).unwrap().wait().unwrap();
        }
    }
    let mut out = [0; 32];
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let _guard = LaunchOnExit(&mut out);
        resume_unwind(Box::new(()))
    }));
    assert!(outcome.is_err());
    assert_eq!(out, [32; 32]);
}

#[kernel]
fn throw_a_bomb() {
    #[cfg(not(target_arch = "nvptx64"))]
    {
        struct Bomb;
        impl Drop for Bomb {
            fn drop(&mut self) {
                resume_unwind(Box::new(Bomb))
            }
        }
        std::panic::panic_any(Bomb)
    }
}

#[test]
fn a_payload_whose_destructor_panics_is_still_a_kernel_panic_on_the_cpu() -> Result<()> {
    let outcome = throw_a_bomb(&Device::cpu().stream()?, 1)?.wait();
    expect_error(outcome, ErrorKind::KernelPanic, &["Box<dyn Any>"]);
    Ok(())
}

#[kernel(block = 8)]
fn catch_own_panic(t: Thread, out: Cells<u32>) {
    #[cfg(not(target_arch = "nvptx64"))]
    if t.local_index() == 0 {
        let _ = catch_unwind(AssertUnwindSafe(|| {
            let _guard = MeetOnExit(t);
            resume_unwind(Box::new(()))
        }));
    }
    out.set(t.local_index(), 1);
}

#[test]
fn all_threads_run_after_one_has_caught_its_own_panic_on_the_cpu() -> Result<()> {
    let mut out = [0; 8];
    catch_own_panic(&Device::cpu().stream()?, 8, &mut out)?.wait()?;
    assert_eq!(out, [1; 8]);
    Ok(())
}
