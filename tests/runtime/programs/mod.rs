//! Random programs, from threads that run at once and share streams and buffers, give the results
//! of running their calls in order. That includes their panics and cancellations.

mod steps;
mod world;

use warplend::Result;
use warplend::prelude::*;
use warplend::testing::{Wait, omit_wait, restore_wait};
use warplend_tests::{device, scaled};

use steps::Actor;
use world::{Finding, STEPS, Setup, THREADS, World};

const SETUPS: [Setup; 3] = [Setup::Small, Setup::Large, Setup::LargeWithLittleStaging];

/// Runs the program of this seed, and gives what it found wrong.
///
/// # Safety
/// With a wait omitted, as for `omit_wait`. The program keeps its host memory until all has ended.
unsafe fn run(world: &mut World, seed: u64, omitted: Option<Wait>) -> Result<Vec<Finding>> {
    world.reset()?;
    if let Some(wait) = omitted {
        // SAFETY: the caller accepts the races.
        unsafe { omit_wait(&world.device, wait) };
    }
    let world = &*world;
    let actors = std::thread::scope(|threads| {
        let act = |thread| {
            // With no failures, the only thing that a missing wait can show is wrong data.
            let mut actor = Actor::new(world, seed, thread, omitted.is_none())?;
            (0..STEPS).try_for_each(|_| actor.step()).map(|()| actor)
        };
        let running: Vec<_> = (0..THREADS).map(|it| threads.spawn(move || act(it))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>>>()
    })?;
    restore_wait(&world.device);
    let findings = world.finish();
    drop(actors);
    Ok(findings)
}

/// The CPU runs work in place only when it is unchecked, and out of turn only when it is checked.
fn hardware(is_checked: bool) -> Result<Device> {
    if is_checked { Device::cpu_checked() } else { Device::cpu() }.separate()
}

#[test]
fn soak_of_random_programs() -> Result<()> {
    let work = |setup: Setup, is_checked: bool| -> Result<()> {
        let own = if device().is_gpu() { device().separate() } else { hardware(is_checked) };
        let mut world = World::new(own?, setup)?;
        let count = if setup == Setup::Small { scaled(100, 1000) } else { scaled(10, 100) };
        for seed in (0..count as u64).map(|seed| 2 * seed + u64::from(is_checked)) {
            // SAFETY: no wait is omitted.
            assert_eq!(unsafe { run(&mut world, seed, None) }?, [], "{setup:?}, seed {seed}");
        }
        assert!(world.failures_read() > 0, "no failure reached a reader in {setup:?}");
        Ok(())
    };
    std::thread::scope(|threads| {
        let halves = [false, true].map(|is_checked| {
            threads.spawn(move || SETUPS.into_iter().try_for_each(|it| work(it, is_checked)))
        });
        halves.into_iter().try_for_each(|half| half.join().unwrap())
    })
}

#[test]
fn soak_sees_wrong_data_when_any_one_wait_is_removed() -> Result<()> {
    for &wait in Wait::ALL {
        let (setup, is_checked) = match wait {
            Wait::Pacing => continue,
            Wait::LaunchInPlace | Wait::UnstagedCopy => (Setup::Small, false),
            Wait::BackgroundCopy | Wait::FirstPart | Wait::Scope => (Setup::Large, true),
            Wait::UploadChunk | Wait::DownloadChunk => (Setup::LargeWithLittleStaging, true),
            _ => (Setup::Small, true),
        };
        if !is_checked && Device::cpu().name().contains("checked") {
            // `WARPLEND_CHECK` leaves no device that works in place.
            continue;
        }
        let mut world = World::new(hardware(is_checked)?, setup)?;
        let is_noticed = (0..2000).any(|seed| {
            // SAFETY: the programs trust no data. Only `Release` frees memory that is in use, and
            // that is a small block, which is only read.
            let findings = unsafe { run(&mut world, seed, Some(wait)) }.unwrap();
            findings.iter().any(|finding| matches!(finding, Finding::WrongData(_)))
        });
        assert!(is_noticed, "no program needs {wait:?}");
    }
    Ok(())
}

/// This is the control of the test above: wrong data comes from the missing wait alone.
#[test]
fn soak_sees_no_wrong_data_without_the_waits_that_guard_none() -> Result<()> {
    for setup in SETUPS {
        let mut world = World::new(hardware(true)?, setup)?;
        for seed in 0..5 {
            // SAFETY: no data depends on this wait.
            assert_eq!(unsafe { run(&mut world, seed, Some(Wait::Pacing)) }?, []);
        }
    }
    Ok(())
}
