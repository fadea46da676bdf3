//! One thread of a random program.

use std::mem::forget;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use warplend::Result;
use warplend::prelude::*;

use super::world::{BUFFERS, CANCELLED, Modelled, Part, REPLAYS, STEPS, Setup, World};
use crate::kernels::{count_up, mix};

#[kernel]
fn fail_as(t: Thread, number: u32, y: Disjoint<u32>) {
    assert!(t.global_index() > y.len(), "failure {number}");
}

/// Takes a while, so that its stream falls behind the others, and then stores `value`.
///
/// # Safety
/// `word` is the address of a `u32` that the device can use, and that is accessed only atomically.
#[kernel(block = 1)]
unsafe fn stamp(word: usize, value: u32) {
    // SAFETY: the caller promises the word.
    let word = unsafe { AtomicU32::from_ptr(word as *mut u32) };
    #[cfg(not(target_arch = "nvptx64"))]
    std::thread::sleep(std::time::Duration::from_micros(500));
    for _ in 0..50 {
        core::hint::black_box(word.load(core::sync::atomic::Ordering::Relaxed));
    }
    word.store(value, core::sync::atomic::Ordering::Relaxed);
}

/// # Safety
/// As for `stamp`.
#[kernel(block = 1)]
unsafe fn read_stamp(word: usize, y: Cells<u32>) {
    // SAFETY: the caller promises the word.
    let word = unsafe { AtomicU32::from_ptr(word as *mut u32) };
    y.set(0, word.load(core::sync::atomic::Ordering::Relaxed));
}

pub struct Actor<'w> {
    world: &'w World,
    random: fastrand::Rng,
    thread: usize,
    steps_taken: usize,
    may_fail: bool,
    pinned: Option<Pinned<u32>>,
    /// Host memory that a missing wait would leave in use, kept until the program has ended.
    kept: Vec<Box<dyn Send>>,
}

impl<'w> Actor<'w> {
    pub fn new(world: &'w World, seed: u64, thread: usize, may_fail: bool) -> Result<Self> {
        let has_room = world.setup != Setup::LargeWithLittleStaging;
        Ok(Self {
            world,
            random: fastrand::Rng::with_seed(seed << 8 | thread as u64),
            thread,
            steps_taken: 0,
            may_fail,
            pinned: has_room.then(|| world.device.pinned(world.len)).transpose()?,
            kept: Vec::new(),
        })
    }

    pub fn step(&mut self) -> Result<()> {
        self.steps_taken += 1;
        match self.random.u8(..22) {
            0..5 => self.compute(),
            5 => self.replace_buffer(),
            6..10 => self.upload(),
            10..14 => self.download(),
            14 => self.launch_on_host_memory(),
            15 if self.may_fail => self.panic(),
            16 if self.may_fail => self.cancel(),
            17..19 => self.replay(),
            _ => self.wait_for_stamp(),
        }
    }

    fn stream(&mut self) -> &'w Stream {
        self.random.choice(&self.world.streams).unwrap()
    }

    fn buffer(&mut self) -> std::sync::MutexGuard<'w, Modelled> {
        self.world.lock(self.random.usize(..BUFFERS))
    }

    fn any_part(&mut self) -> Part {
        self.world.part(self.random.choice([0..3, 0..3, 0..3, 0..1, 1..2, 1..3]).unwrap())
    }

    fn short_part(&mut self) -> Part {
        self.world.part(self.random.choice([0..2, 0..1, 1..2]).unwrap())
    }

    fn values(&mut self, part: &Part) -> Vec<u32> {
        self.world.values(self.random.u16(..), part.elements.len())
    }

    fn two_buffers(&mut self) -> [std::sync::MutexGuard<'w, Modelled>; 2] {
        let first = self.random.usize(..BUFFERS - 1);
        let second = self.random.usize(first + 1..BUFFERS);
        let mut both = [self.world.lock(first), self.world.lock(second)];
        self.random.shuffle(&mut both);
        both
    }

    /// A kernel or a copy between two buffers.
    fn compute(&mut self) -> Result<()> {
        let stream = self.stream();
        let [from, mut to] = self.two_buffers();
        let is_kernel = self.random.bool();
        let part = if is_kernel { self.short_part() } else { self.any_part() };
        let mut values = from.values_of(&part);
        let mut poison = from.poison_of(&part);
        let x = from.buffer.view(part.elements.clone());
        if is_kernel {
            mix(stream, x.len(), 3, x, &mut to.buffer.view_mut(part.elements.clone()))?;
            for (x, y) in values.iter_mut().zip(to.values_of(&part)) {
                *x = y.wrapping_mul(3).wrapping_add(*x);
            }
            poison |= to.poison_of(&part);
        } else {
            stream.copy(&x, &mut to.buffer.view_mut(part.elements.clone()))?;
        }
        to.set(&part, &values, poison);
        Ok(())
    }

    /// A graph copies through scratch of its own, on any streams, and some replays are cancelled.
    fn replay(&mut self) -> Result<()> {
        let part = self.short_part();
        let [from, mut to] = self.two_buffers();
        let graph = self.stream().record(|r| {
            let x = from.buffer.view(part.elements.clone());
            let mut between = r.scratch(x.len())?;
            mix(r, x.len(), 0, x, &mut between)?;
            r.copy(&between, &mut to.buffer.view_mut(part.elements.clone())).map(drop)
        })?;
        for _ in 0..self.random.usize(1..=REPLAYS) {
            let mut poison = from.poison_of(&part);
            if self.may_fail && self.random.u8(..4) == 0 {
                let token = self.world.device.cancel_token()?;
                token.cancel();
                self.world.inject(CANCELLED);
                poison |= CANCELLED;
                self.stream().cancellable(&token).replay(&graph)?;
            } else {
                self.stream().replay(&graph)?;
            }
            to.set(&part, &from.values_of(&part), poison);
        }
        Ok(())
    }

    /// The old memory is released first, so that the new buffer may get it.
    fn replace_buffer(&mut self) -> Result<()> {
        let stream = self.stream();
        let mut to = self.buffer();
        to.buffer = stream.scratch(0)?;
        *to = Modelled::zeros(stream, self.world.len)?;
        Ok(())
    }

    /// Each way changes or releases its source as soon as the compiler allows.
    fn upload(&mut self) -> Result<()> {
        let (world, device) = (self.world, &self.world.device);
        let stream = self.stream();
        let part = self.any_part();
        let mut values = self.values(&part);
        let mut to = self.buffer();
        to.set(&part, &values, 0);
        let view = &mut to.buffer.view_mut(part.elements.clone());
        match (self.random.u8(..6), &mut self.pinned) {
            (0, Some(pinned)) => {
                pinned[..values.len()].copy_from_slice(&values);
                forget(stream.upload(pinned.view(..values.len()), view)?);
                pinned[0] = 0;
            }
            (1, Some(_)) => {
                stream.upload(device.pinned_from(&values)?, view)?;
                drop(device.pinned::<u32>(values.len())?);
            }
            // A GPU pins whole pages, which small vectors share.
            (2, _) if values.len() < 100 && !device.is_gpu() => {
                stream.upload(device.pin(values.clone())?, view)?;
            }
            (3, _) => {
                let shared = Arc::<[u32]>::from(&values[..]);
                stream.upload(Arc::clone(&shared), view)?;
                self.kept.push(Box::new(shared));
            }
            (4, _) => {
                let ended = stream.scope(|s| s.upload(&values, view).map(drop));
                world.judge("scoped upload", 0, ended.map(|()| true));
            }
            _ => forget(stream.upload(&values, view)?),
        }
        values[0] = 0;
        self.kept.push(Box::new(values));
        Ok(())
    }

    /// Most ways let other threads change the buffer between the call and the wait.
    fn download(&mut self) -> Result<()> {
        let world = self.world;
        let stream = self.stream();
        let part = self.any_part();
        let from = self.buffer();
        let expected = from.values_of(&part);
        let poison = from.poison_of(&part);
        let view = from.buffer.view(part.elements.clone());
        let mut host = vec![1; expected.len()];
        match (self.random.u8(..5), &mut self.pinned) {
            (0, Some(pinned)) => {
                forget(stream.download(&view, pinned.view_mut(..host.len()))?);
                drop(from);
                let is_right = pinned[..host.len()] == expected;
                world.judge("leaked download", 0, Ok(is_right || poison != 0));
            }
            (1, _) => {
                let done = stream.download(&view, std::mem::take(&mut host))?;
                drop(from);
                let outcome = done.wait().map(|back| host = back);
                world.judge("owned download", poison, outcome.map(|()| host == expected));
            }
            (2, _) => {
                let outcome = stream.scope(|s| s.download(&view, &mut host).map(drop));
                world.judge("scoped download", poison, outcome.map(|()| host == expected));
            }
            (3, _) if self.may_fail => world.read_now(stream, &from, &part),
            _ => {
                let done = stream.download(&view, &mut host)?;
                drop(from);
                let outcome = done.wait();
                world.judge("borrowed download", poison, outcome.map(|()| host == expected));
            }
        }
        self.kept.push(Box::new(host));
        Ok(())
    }

    /// One launch reads host memory and is leaked, and a second writes host memory.
    fn launch_on_host_memory(&mut self) -> Result<()> {
        let stream = self.stream();
        let part = self.short_part();
        let values = self.values(&part);
        let mut host = values.clone();
        let mut both = self.buffer();
        let poison = both.poison_of(&part);
        both.set(&part, &values, poison);
        let mut view = both.buffer.view_mut(part.elements.clone());
        forget(mix(stream, values.len(), 0, &host, &mut view)?);
        host.fill(0);
        let done = mix(stream, values.len(), 0, &view, &mut host)?;
        drop(both);
        let outcome = done.wait();
        self.world.judge("launch", poison, outcome.map(|()| host == values));
        self.kept.push(Box::new(host));
        Ok(())
    }

    fn panic(&mut self) -> Result<()> {
        let world = self.world;
        let short_lived = world.device.stream()?;
        let stream = if self.random.u8(..4) == 0 { &short_lived } else { self.stream() };
        let number = (self.thread * STEPS + self.steps_taken) as u32;
        let part = self.short_part();
        let mut to = self.buffer();
        world.inject(1 << number);
        to.set(&part, &self.values(&part), 1 << number);
        if self.random.u8(..3) == 0 {
            let reader = self.random.bool().then(|| self.stream());
            let ended = stream.scope(|s| {
                fail_as(s, 1, number, write_only(&mut to.buffer.view_mut(part.elements.clone())))?;
                if let Some(reader) = reader {
                    let read = || world.read_now(reader, &to, &part);
                    std::thread::scope(|threads| drop(threads.spawn(read)));
                }
                Ok(true)
            });
            world.judge("scoped panic", 1 << number, ended);
            return Ok(());
        }
        let view = &mut to.buffer.view_mut(part.elements.clone());
        let done = fail_as(stream, 1, number, write_only(view))?;
        drop(to);
        if self.random.bool() {
            world.judge("panic", 1 << number, done.wait().map(|()| true));
        }
        Ok(())
    }

    fn cancel(&mut self) -> Result<()> {
        let world = self.world;
        let stream = self.stream();
        let token = world.device.cancel_token()?;
        let part = self.short_part();
        let len = part.elements.len();
        let counted: Vec<u32> = (7..).take(len).collect();
        let mut to = self.buffer();
        let is_early = self.random.bool();
        world.inject(CANCELLED);
        if is_early {
            token.cancel();
        }
        let view = &mut to.buffer.view_mut(part.elements.clone());
        let done = count_up(&stream.cancellable(&token), len, 7, write_only(view))?;
        token.cancel();
        if is_early {
            to.set(&part, &counted, CANCELLED);
            drop(to);
            world.judge("cancellation", CANCELLED, done.wait().map(|()| true));
            return Ok(());
        }
        // The token races with the launch, and either may win. `wait` could give another's
        // cancellation, so a new stream, which has no earlier failures, tells who won.
        let waited = done.wait();
        let read = world.device.stream()?.to_vec(view);
        let poison = if read.is_err() { CANCELLED } else { 0 };
        world.judge("late cancellation", poison, waited.map(|()| true));
        world.judge("read after a cancellation", poison, read.map(|values| values == counted));
        to.set(&part, &counted, poison);
        Ok(())
    }

    /// These waits order no buffer, so memory that the runtime does not know of shows them.
    fn wait_for_stamp(&mut self) -> Result<()> {
        let world = self.world;
        let stream = self.stream();
        let word = &world.stamps[self.thread];
        let address = word.as_ptr().expose_provenance();
        let value = self.random.u32(..);
        // SAFETY: the world's stamps are pinned, and are never freed.
        let done = unsafe { stamp(stream, 1, address, value) }?;
        let (call, waited) = match self.random.u8(..5) {
            0 => ("Completion::wait", done.wait()),
            1 => ("Event::wait", stream.event()?.wait()),
            2 => ("Stream::synchronize", stream.synchronize()),
            3 => ("Device::synchronize", world.device.synchronize()),
            _ => {
                let other = self.stream();
                let mut seen = vec![0];
                other.join(stream)?;
                // SAFETY: as above.
                let outcome = unsafe { read_stamp(other, 1, address, &mut seen) }?.wait();
                world.judge("Stream::join", 0, outcome.map(|()| seen == [value]));
                self.kept.push(Box::new(seen));
                return Ok(());
            }
        };
        world.judge(call, 0, waited.map(|()| word.load(SeqCst) == value));
        Ok(())
    }
}
