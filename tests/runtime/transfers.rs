//! Every kind of copy gives the right bytes.

use warplend::prelude::*;
use warplend::{ErrorKind, Rectangle, Result};
use warplend_tests::{expect_error, own_device, scaled, stall, stream};

use crate::kernels::{count_up, fail, mix, payload};

#[test]
fn every_kind_of_host_memory_makes_the_round_trip_at_every_size() -> Result<()> {
    let stream = stream();
    let device = warplend_tests::device();
    for n in [0, 1, 255, 257, 65_537, 300_001, scaled(2, 9 << 20)] {
        let values = payload(n, n);
        let mut buffer = stream.scratch(n)?;
        let mut back = vec![0; n];
        stall(&stream).end_soon();
        stream.upload(&values, &mut buffer)?;
        stream.download(&buffer, &mut back)?.wait()?;
        assert!(back == values);
        stream.fill(&mut buffer, 0)?;
        assert!(stream.upload(back, &mut buffer)?.wait()? == values);
        assert!(stream.download(&buffer, vec![0; n])?.wait()? == values);
        let pinned = stream.upload(device.pin(payload(1, n))?, &mut buffer)?.wait()?;
        assert!(stream.download(&buffer, device.pinned(n)?)?.wait()?[..] == pinned[..]);
        let (mut y, mut z) = (device.pinned_from(&values)?, values.clone().into_boxed_slice());
        let (first, second) = (
            mix(&stream, n, 0, pinned, &mut y)?,
            mix(&stream, n, 0, payload(1, n), write_only(&mut z))?,
        );
        first.wait().and(second.wait())?;
        assert!(y[..] == payload(1, n));
        assert!(z[..] == y[..]);
    }
    Ok(())
}

#[test]
fn views_fills_and_copies_touch_only_their_elements() -> Result<()> {
    let stream = stream();
    let (mut buffer, mut pinned) = (stream.zeros::<u32>(8)?, stream.device().pinned(4)?);
    let (mut low, mut high) = buffer.split_at_mut(3);
    count_up(&stream, 3, 10, &mut low)?;
    stream.copy(&low.view(1..), &mut high.view_mut(..2))?;
    stream.fill(&mut high.view_mut(3..), 0x0102_0304)?;
    assert_eq!(buffer.to_vec()?, [10, 11, 12, 11, 12, 0, 0x0102_0304, 0x0102_0304]);
    let (left, mut right) = pinned.split_at_mut(1);
    stream.download(&buffer.view(..1), left)?;
    stream.download(&buffer.view(2..5), &mut right)?;
    assert_eq!(pinned[..], [10, 12, 11, 12]);
    let (mut odd, mut wide) = (stream.zeros::<[u8; 3]>(300)?, stream.zeros::<[f64; 3]>(300)?);
    stream.fill(&mut odd, [1, 2, 3]).and(stream.fill(&mut wide, [1.0, 2.0, 3.0]))?;
    assert!(odd.to_vec()? == [[1, 2, 3]; 300]);
    assert!(wide.to_vec()? == [[1.0, 2.0, 3.0]; 300]);
    expect_error(
        buffer.view(1..3).cast::<u64>(),
        ErrorKind::InvalidInput,
        &["offset 4", "alignment 8"],
    );
    Ok(())
}

#[test]
fn rectangles_are_copied_in_every_direction() -> Result<()> {
    let stream = stream();
    let values = payload(0, 20);
    let (inward, outward) = (
        Rectangle::new(3, 2).source_pitch(5).target_pitch(4),
        Rectangle::new(3, 2).source_pitch(4).target_pitch(3),
    );
    let mut a = stream.zeros(12)?;
    let mut b = stream.zeros(12)?;
    let mut c = stream.zeros(12)?;
    let mut plain = [9; 8];
    let mut pinned = stream.device().pinned_from(&[9; 8])?;
    stream.upload_2d(&values[6..], &mut a, inward)?;
    stream.upload_2d(stream.device().pinned_from(&values[6..])?, &mut b, inward)?;
    stream.copy_2d(&stream.buffer_from(&values)?.view(6..), &mut c, inward)?;
    for buffer in [&a, &b, &c] {
        assert_eq!(buffer.to_vec()?, [6, 7, 0, 0, 11, 12, 0, 0, 16, 17, 0, 0]);
    }
    stream
        .download_2d(&a, &mut plain, outward)?
        .wait()
        .and(stream.download_2d(&a, &mut pinned, outward)?.wait())?;
    assert!(plain == [6, 7, 9, 11, 12, 9, 16, 17]);
    assert!(pinned[..] == plain);
    expect_error(
        stream.upload_2d(&values[9..], &mut a, inward),
        ErrorKind::InvalidInput,
        &["need 12 elements", "has 11"],
    );
    Ok(())
}

#[test]
fn a_refused_call_gives_the_numbers_and_hands_its_buffer_back() -> Result<()> {
    let stream = stream();
    let mut buffer = stream.zeros::<u32>(3)?;
    let error = expect_error(
        stream.upload(payload(1, 5), &mut buffer),
        ErrorKind::InvalidInput,
        &["5 elements into 3"],
    );
    assert_eq!(error.take_buffer(), Some(payload(1, 5)));
    let error = expect_error(
        stream.download(&buffer, stream.device().pinned(2)?),
        ErrorKind::InvalidInput,
        &["3 elements into 2"],
    );
    assert_eq!(error.take_buffer::<Pinned<u32>>().unwrap().len(), 2);
    let error = expect_error(
        mix(&stream, Launch::new(1, 2048), 0, payload(2, 3), &mut buffer),
        ErrorKind::InvalidInput,
        &["2048", "1024"],
    );
    assert_eq!(error.take_buffer(), Some(payload(2, 3)));
    expect_error(own_device().stream()?.to_vec(&buffer), ErrorKind::InvalidInput, &["another"]);
    assert_eq!(buffer.to_vec()?, [0; 3]);
    Ok(())
}

#[test]
fn poison_spreads_until_it_is_overwritten() -> Result<()> {
    let (stream, other) = (stream(), stream());
    type Cure = fn(&Stream, &mut DeviceBuffer<u32>) -> Result<Completion<'static>>;
    let cures: [Cure; 4] = [
        |s, y| s.fill(y, 0),
        |s, y| s.upload(&[0, 1], y),
        |s, y| s.copy(&s.zeros(2)?, y),
        |s, y| count_up(s, 2, 0, write_only(y)),
    ];
    for cure in cures {
        let (mut x, mut y) = (stream.zeros(4)?, stream.zeros(2)?);
        fail(&stream, 2, &mut x.view_mut(..2))?;
        mix(&other, 2, 1, x.view(1..3), &mut y)?;
        expect_error(y.to_vec(), ErrorKind::KernelPanic, &["planted failure"]);
        assert_eq!(stream.to_vec(&x.view(2..))?, [0, 0]);
        expect_error(count_up(&other, 2, 0, &mut y)?.wait(), ErrorKind::KernelPanic, &[]);
        cure(&other, &mut y)?.wait()?;
        assert_eq!(y.to_vec()?[0], 0);
    }
    Ok(())
}

#[test]
fn a_pipeline_streams_more_than_the_device_holds() -> Result<()> {
    let device = own_device();
    let n = scaled(300_001, 50_000_001);
    device.set_memory_limit(n);
    let (x, mut y) = (payload(1, n), vec![0; n]);
    device.pipeline().run(&x, &mut y, |stream, start, x, y| {
        count_up(stream, x.len(), start as u32, y).and(mix(stream, x.len(), 1, x, y)).map(drop)
    })?;
    assert!(y.iter().zip(&x).zip(0u32..).all(|((y, x), i)| *y == x.wrapping_add(i)));
    expect_error(
        device.pipeline().run(&x, &mut y, |stream, _, x, y| fail(stream, x.len(), y).map(drop)),
        ErrorKind::KernelPanic,
        &["planted"],
    );
    Ok(())
}

#[test]
fn soak_of_mixed_transfers_from_eight_threads_keeps_memory_flat() {
    let device = own_device();
    let rounds = scaled(2000, 100_000) / 16;
    let work = |seed: usize, rounds: usize| -> Result<()> {
        let stream = device.stream()?;
        let mut random = fastrand::Rng::with_seed(seed as u64);
        for round in 0..rounds {
            let n = if round % 100 == 0 { 300_000 } else { 1 << random.u32(0..12) };
            let values = payload(seed + round, n);
            let mut buffer = stream.scratch(n)?;
            let mut back = vec![0; n];
            match random.u8(0..4) {
                0 => drop(stream.upload(&values, &mut buffer)?),
                1 => drop(stream.upload(values.clone(), &mut buffer)?),
                2 => drop(stream.upload(device.pinned_from(&values)?, &mut buffer)?),
                _ => stream.scope(|s| s.upload(&values, &mut buffer).map(drop))?,
            }
            match random.u8(0..4) {
                0 => stream.download(&buffer, &mut back)?.wait()?,
                1 => back = stream.download(&buffer, back)?.wait()?,
                2 => back = stream.download(&buffer, device.pinned(n)?)?.wait()?.to_vec(),
                _ => stream.scope(|s| s.download(&buffer, &mut back).map(drop))?,
            }
            assert!(back == values);
        }
        Ok(())
    };
    std::thread::scope(|threads| {
        (0..8).for_each(|seed| _ = threads.spawn(move || work(seed, rounds).unwrap()))
    });
    let stats = device.stats();
    assert_eq!(stats.device_bytes, stats.idle_device_bytes, "{stats:?}");
    assert_eq!(stats.pinned_bytes, stats.idle_pinned_bytes, "{stats:?}");
    assert!(stats.device_bytes < 32 << 20, "{stats:?}");
    assert!(stats.peak_pinned_bytes < 64 << 20, "{stats:?}");
}
