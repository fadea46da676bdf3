//! Random programs over several streams and threads give the results of running them in order.

use std::sync::{Condvar, Mutex};

use warplend::Result;
use warplend::prelude::*;
use warplend::testing::{Wait, omit_wait};
use warplend_tests::{device, scaled};

use crate::kernels::{mix, payload};

const BUFFERS: usize = 3;
const THREADS: usize = 2;

struct World {
    streams: Vec<Stream>,
    buffers: Vec<DeviceBuffer<u32>>,
    pinned: Pinned<u32>,
    /// The buffers' contents in program order, and then the pinned buffer's.
    model: Vec<Vec<u32>>,
    random: fastrand::Rng,
    agrees: bool,
    turn: usize,
}

impl World {
    fn step(&mut self) -> Result<()> {
        let (n, random) = (self.pinned.len(), &mut self.random);
        let (stream, to) =
            (&self.streams[random.usize(..self.streams.len())], random.usize(..BUFFERS));
        let from = (to + random.usize(1..BUFFERS)) % BUFFERS;
        let [x, y] = self.buffers.get_disjoint_mut([from, to]).unwrap();
        let (seed, (start, end)) =
            (random.usize(..1000), [(0, n), (0, n), (0, n / 2), (n / 2, n)][random.usize(..4)]);
        let (source, expected) = (self.model[from].clone(), &mut self.model[to][start..end]);
        let mut part = y.view_mut(start..end);
        match random.u8(..9) {
            0 | 1 => {
                mix(stream, end - start, 3, x.view(start..end), &mut part)?;
                expected
                    .iter_mut()
                    .zip(&source[start..])
                    .for_each(|(y, x)| *y = y.wrapping_mul(3).wrapping_add(*x));
            }
            2 => {
                stream.copy(&x.view(start..end), &mut part)?;
                expected.copy_from_slice(&source[start..end]);
            }
            3 => {
                stream.fill(&mut part, seed as u32)?;
                expected.fill(seed as u32);
            }
            4 => {
                expected.copy_from_slice(&payload(seed, end - start));
                std::mem::forget(stream.upload(&*expected, &mut part)?);
            }
            5 => {
                *y = stream.scratch(0)?;
                *y = stream.zeros(n)?;
                self.model[to].fill(0);
            }
            6 => {
                std::mem::forget(stream.download(x, &mut self.pinned)?);
                self.model[BUFFERS] = source;
            }
            7 if seed % 2 == 0 => {
                std::mem::forget(stream.upload(&self.pinned, y)?);
                self.model[to] = self.model[BUFFERS].clone();
            }
            7 => {
                self.agrees &= self.pinned[..] == self.model[BUFFERS];
                // A new block must not be one that a leaked upload still reads.
                self.model[BUFFERS] = payload(seed, n);
                self.pinned = stream.device().pinned_from(&self.model[BUFFERS])?;
            }
            _ => self.agrees &= stream.to_vec(&part)? == expected,
        }
        Ok(())
    }
}

/// Whether the program of this seed agrees with the model.
fn agrees(device: &Device, seed: u64, n: usize) -> Result<bool> {
    let streams: Vec<_> = (0..3).map(|_| device.stream()).collect::<Result<_>>()?;
    let buffers = streams.iter().map(|stream| stream.zeros(n)).collect::<Result<_>>()?;
    let world = World {
        streams,
        buffers,
        pinned: device.pinned(n)?,
        model: vec![vec![0; n]; BUFFERS + 1],
        random: fastrand::Rng::with_seed(seed),
        agrees: true,
        turn: 0,
    };
    let (world, moved) = (Mutex::new(world), Condvar::new());
    std::thread::scope(|threads| {
        for me in 0..THREADS {
            let (world, moved) = (&world, &moved);
            threads.spawn(move || {
                for _ in 0..3 {
                    let mut world = moved
                        .wait_while(world.lock().unwrap(), |world| world.turn % THREADS != me)
                        .unwrap();
                    let outcome = (0..5).try_for_each(|_| world.step());
                    (world.agrees, world.turn) = (world.agrees && outcome.is_ok(), world.turn + 1);
                    moved.notify_all();
                }
            });
        }
    });
    let world = world.into_inner().unwrap();
    let contents = world.buffers.iter().map(DeviceBuffer::to_vec).collect::<Result<Vec<_>>>()?;
    device.synchronize()?;
    Ok(world.agrees && contents == world.model[..BUFFERS])
}

#[test]
fn soak_of_random_programs() -> Result<()> {
    let workers = scaled(1, 8);
    let work = |first| {
        let device = if device().is_gpu() { device() } else { Device::cpu_checked() }.separate()?;
        for seed in (first..scaled(150, 10_000) as u64).step_by(workers) {
            let len = if seed % 17 == 0 { scaled(64, 1 << 16) } else { 64 };
            assert!(agrees(&device, seed, len)?, "seed {seed}");
        }
        Ok(())
    };
    std::thread::scope(|threads| {
        let running: Vec<_> =
            (0..workers as u64).map(|first| threads.spawn(move || work(first))).collect();
        running.into_iter().try_for_each(|worker| worker.join().unwrap())
    })
}

#[test]
fn soak_fails_when_any_kind_of_wait_is_removed() -> Result<()> {
    for wait in [Wait::ReadAfterWrite, Wait::WriteAfterRead, Wait::WriteAfterWrite, Wait::Reuse] {
        let device = Device::cpu_checked().separate()?;
        // SAFETY: the programs trust no data, and the device keeps its memory until they have ended.
        unsafe { omit_wait(&device, wait) };
        assert!(
            (0..2000).any(|seed| !agrees(&device, seed, 64).unwrap()),
            "no program needs {wait:?}"
        );
    }
    Ok(())
}
