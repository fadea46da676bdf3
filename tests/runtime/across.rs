//! Copies between two devices, and work that is held until something outside its device happens.

use warplend::prelude::*;
use warplend::raw::Promise;
use warplend::{ErrorKind, Result};
use warplend_tests::{alone, device, expect_error, own_device, scaled, stall, stream};

use crate::kernels::{add_few, count_up, fail, mix, payload};

/// On a GPU: to the CPU, from it, and between two devices on the same card.
fn pairs() -> Result<Vec<(Stream, Stream)>> {
    let cpu = Device::cpu().separate()?;
    let devices = [(device(), cpu.clone()), (cpu, device()), (own_device(), own_device())];
    devices.iter().map(|(from, to)| Ok((from.stream()?, to.stream()?))).collect()
}

#[test]
fn every_length_arrives_whole_and_a_view_leaves_its_neighbours() -> Result<()> {
    for (source, target) in pairs()? {
        // The last takes two chunks.
        for len in [0, 1, 1000, (8 << 20) + 3] {
            let data = payload(len, len);
            let (from, mut to) = (source.buffer_from(&data)?, target.zeros(len + 2)?);
            source.copy_across(&from, &target, &mut to.view_mut(1..=len))?;
            drop(from);
            let got = to.to_vec()?;
            assert!(got[1..=len] == data, "{len} elements");
            assert_eq!(got[0], 0, "{len} elements");
            assert_eq!(got[len + 1], 0, "{len} elements");
        }
    }
    Ok(())
}

#[test]
fn a_copy_is_ordered_on_both_devices_with_no_host_wait() -> Result<()> {
    for (source, target) in pairs()? {
        let (mut from, mut to, mut sum) = (source.zeros(8)?, target.zeros(8)?, target.zeros(8)?);
        let later = target.device().stream()?;
        let mut round = |start| {
            count_up(&source, 8, start, &mut from)?;
            let copy = source.copy_across(&from, &target, &mut to)?;
            count_up(&source, 8, 1000, &mut from)?;
            add_few(&later, &to, &mut sum)?;
            Ok::<_, warplend::Error>(copy)
        };
        // Loading a kernel would wait for the stall.
        round(0)?.wait()?;
        let held = stall(&source);
        let copies = [round(10)?, round(20)?];
        assert!(held.is_on());
        assert!(!copies[0].is_done());
        drop(held);
        copies.into_iter().for_each(std::mem::forget);
        assert_eq!(sum.to_vec()?, (0..8).map(|i| 30 + 3 * i).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn data_goes_back_and_forth() -> Result<()> {
    for (left, right) in pairs()? {
        let (ones, twos) = (left.buffer_from(&[1; 4])?, right.buffer_from(&[2; 4])?);
        let mut a = left.zeros(4)?;
        let mut b = right.zeros(4)?;
        let rounds = scaled(200, 2000);
        for _ in 0..rounds {
            add_few(&left, &ones, &mut a)?;
            left.copy_across(&a, &right, &mut b)?;
            add_few(&right, &twos, &mut b)?;
            right.copy_across(&b, &left, &mut a)?;
        }
        assert_eq!(a.to_vec()?, [3 * rounds as u32; 4]);
    }
    Ok(())
}

#[test]
fn poison_crosses_and_a_good_copy_cures_it() -> Result<()> {
    for (source, target) in pairs()? {
        let (mut from, mut to) = (source.zeros(4)?, target.zeros(4)?);
        let failed = fail(&source, 4, &mut from)?;
        let copy = source.copy_across(&from, &target, &mut to)?;
        expect_error(copy.wait(), ErrorKind::KernelPanic, &["planted failure"]);
        expect_error(to.to_vec(), ErrorKind::KernelPanic, &["planted failure"]);
        expect_error(failed.wait(), ErrorKind::KernelPanic, &[]);
        source.copy_across(&source.buffer_from(&[7; 4])?, &target, &mut to)?.wait()?;
        assert_eq!(to.to_vec()?, [7; 4]);
    }
    Ok(())
}

#[test]
fn a_copy_that_is_larger_than_the_free_memory_takes_turns_in_it() -> Result<()> {
    let source = own_device().stream()?;
    let target = Device::cpu().stream()?;
    let len = 20 << 20;
    let (mut from, mut to) = (source.zeros::<u32>(len)?, target.zeros(len)?);
    let places = [0, len / 2, len - 1];
    places
        .into_iter()
        .try_for_each(|at| source.fill(&mut from.view_mut(at..=at), at as u32 + 1).map(drop))?;
    source.device().set_memory_limit(4 * len + (50 << 20));
    source.device().set_pinned_limit(50 << 20);
    stall(&source).end_soon();
    source.copy_across(&from, &target, &mut to)?;
    for at in places {
        assert_eq!(target.to_vec(&to.view(at..=at))?, [at as u32 + 1]);
    }
    Ok(())
}

#[test]
fn neither_a_callback_that_copies_nor_a_dropped_target_stops_the_source() -> Result<()> {
    alone(|| {
        for (source, target) in pairs()? {
            let (from, mut to) = (source.buffer_from(&[3u32; 4])?, target.zeros(4)?);
            let (sender, called) = std::sync::mpsc::channel();
            let (own_source, mut unused) = (source.clone(), source.zeros(4)?);
            count_up(&source, 4, 0, &mut unused)?.on_done(move |_| {
                let copied = own_source.copy_across(&from, &target, &mut to);
                _ = sender.send(copied.and_then(|_| to.to_vec()));
            });
            assert_eq!(called.recv().unwrap()?, [3; 4]);

            let target = own_device().stream()?;
            let held = stall(&source);
            source.copy_across(&unused, &target, &mut target.zeros(4)?)?;
            drop((target, held));
            let (sender, called) = std::sync::mpsc::channel();
            count_up(&source, 4, 0, &mut unused)?.on_done(move |outcome| _ = sender.send(outcome));
            called.recv().unwrap()?;
        }
        Ok(())
    })
}

#[test]
fn wrong_lengths_and_devices_are_refused() -> Result<()> {
    let (source, target) = (own_device().stream()?, own_device().stream()?);
    let (mut from, mut to) = (source.zeros::<u32>(4)?, target.zeros(5)?);
    expect_error(source.copy_across(&from, &target, &mut to), ErrorKind::InvalidInput, &["4", "5"]);
    let swapped = source.copy_across(&to.view(..4), &target, &mut from);
    expect_error(swapped, ErrorKind::InvalidInput, &["of another"]);
    expect_error(
        target.copy(&from, &mut to.view_mut(..4)),
        ErrorKind::InvalidInput,
        &["copy_across"],
    );
    Ok(())
}

#[test]
fn a_promise_holds_only_the_work_that_depends_on_it() -> Result<()> {
    alone(|| {
        let (arrivals, work, other) = (stream(), stream(), stream());
        let mut x = work.zeros::<u32>(2)?;
        let mut y = work.zeros(2)?;
        let mut z = other.zeros(2)?;
        let earlier = count_up(&work, 2, 10, &mut y)?;
        let mut promise = Promise::new(&device());
        promise.upload(&arrivals, x.as_view_mut().cast()?)?;
        let dependent = mix(&work, 2, 2, &x, &mut y)?;
        earlier.wait()?;
        // On a GPU this also loads a kernel, for which the driver waits for all that it was given.
        let ones = other.buffer_from(&[1; 2])?;
        add_few(&other, &ones, &mut z)?;
        assert_eq!(z.to_vec()?, [1; 2]);
        assert!(!dependent.is_done());
        drop(x);
        promise.bytes().copy_from_slice(bytemuck::cast_slice(&[5u32, 6]));
        std::thread::spawn(move || promise.keep(Ok(())));
        assert_eq!(y.to_vec()?, [25, 28]);
        Ok(())
    })
}

#[test]
fn a_promise_that_is_dropped_fails_what_waited_for_it() -> Result<()> {
    let stream = stream();
    let (mut x, mut y) = (stream.zeros::<u32>(2)?, stream.zeros(2)?);
    let mut promise = Promise::new(&device());
    promise.upload(&stream, x.as_view_mut().cast()?)?;
    let (own, dependent) = (promise.completion(&stream)?, add_few(&stream, &x, &mut y)?);
    drop(promise);
    expect_error(own.wait(), ErrorKind::Cancelled, &["abandoned"]);
    expect_error(dependent.wait(), ErrorKind::Cancelled, &["abandoned"]);
    expect_error(y.to_vec(), ErrorKind::Cancelled, &["abandoned"]);
    Ok(())
}
