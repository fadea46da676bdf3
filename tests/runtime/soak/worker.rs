//! What each thread of the soak does.

use std::sync::{Mutex, mpsc};

use warplend::prelude::*;
use warplend::{ErrorKind, Graph, Result};
use warplend_tests::expect_error;

use crate::asynchrony::block_on;
use crate::kernels::{add_few, fail, mix, payload};
use crate::usage::MIB;

const LEN: usize = 4;
/// Large enough to be copied in the background.
const LARGE: usize = MIB / 4 + 1;

/// A buffer that launches count in, and what it should hold.
struct Counter {
    buffer: DeviceBuffer<u32>,
    expected: u32,
}

impl Counter {
    fn new(stream: &Stream) -> Result<Self> {
        Ok(Self { buffer: stream.zeros(LEN)?, expected: 0 })
    }

    fn count(&mut self, stream: &Stream, common: &Common) -> Result<Completion<'static>> {
        self.expected += 1;
        add_few(stream, &common.ones, &mut self.buffer)
    }

    fn check(&self, stream: &Stream) -> Result<()> {
        assert_eq!(stream.to_vec(&self.buffer)?, [self.expected; LEN]);
        Ok(())
    }
}

/// What all threads use.
pub struct Common {
    stream: Stream,
    ones: DeviceBuffer<u32>,
    counter: Mutex<Counter>,
    values: Vec<u32>,
}

impl Common {
    pub fn new(device: &Device) -> Result<Self> {
        let stream = device.stream()?;
        let ones = stream.buffer_from(&[1; LEN])?;
        let counter = Mutex::new(Counter::new(&stream)?);
        Ok(Self { stream, ones, counter, values: payload(1, 2 * LARGE) })
    }

    pub fn check(&self) -> Result<()> {
        self.counter.lock().unwrap().check(&self.stream)
    }
}

pub struct Worker<'c> {
    common: &'c Common,
    random: fastrand::Rng,
    stream: Stream,
    counter: Counter,
    /// It counts twice.
    graph: Graph,
}

type Step<'c> = fn(&mut Worker<'c>) -> Result<()>;

impl<'c> Worker<'c> {
    const USUAL_STEPS: [Step<'c>; 12] = [
        |it| it.counter.check(&it.stream),
        |it| it.count()?.wait(),
        |it| block_on(it.count()?),
        Self::count_with_callback,
        |it| it.counter.count(&it.common.stream, it.common).map(drop),
        |it| it.counter.count(&it.stream.device().stream()?, it.common).map(drop),
        |it| it.common.counter.lock().unwrap().count(&it.stream, it.common).map(drop),
        Self::replay,
        Self::copy_borrowed,
        Self::copy_pinned,
        Self::copy_in_scope,
        Self::cancel,
    ];
    /// These take far longer than the others.
    const RARE_STEPS: [Step<'c>; 4] =
        [Self::copy_in_background, Self::panic, Self::record_anew, Self::change_stream];

    pub fn new(common: &'c Common, seed: u64) -> Result<Self> {
        let stream = common.stream.device().stream()?;
        let mut counter = Counter::new(&stream)?;
        let graph = record(&stream, common, &mut counter)?;
        Ok(Self { common, random: fastrand::Rng::with_seed(seed), stream, counter, graph })
    }

    /// Makes at least so many operations, with some of every kind, and waits for them.
    pub fn run(&mut self, operations: usize, burst: usize) -> Result<()> {
        Self::USUAL_STEPS.iter().chain(&Self::RARE_STEPS).try_for_each(|step| step(self))?;
        let mut made = 0;
        while made < operations {
            let launches = self.random.usize(..=2 * burst);
            (0..launches).try_for_each(|_| self.count().map(drop))?;
            let is_rare = self.random.u8(..25) == 0;
            let steps = if is_rare { &Self::RARE_STEPS[..] } else { &Self::USUAL_STEPS[..] };
            steps[self.random.usize(..steps.len())](self)?;
            made += launches + 1;
        }
        self.counter.check(&self.stream)
    }

    fn count(&mut self) -> Result<Completion<'static>> {
        self.counter.count(&self.stream, self.common)
    }

    fn count_with_callback(&mut self) -> Result<()> {
        let (sender, called) = mpsc::channel();
        self.count()?.on_done(move |outcome| sender.send(outcome).unwrap());
        called.recv().unwrap()
    }

    fn replay(&mut self) -> Result<()> {
        self.counter.expected += 2;
        self.stream.replay(&self.graph).map(drop)
    }

    fn record_anew(&mut self) -> Result<()> {
        self.graph = record(&self.stream, self.common, &mut self.counter)?;
        self.replay()
    }

    fn change_stream(&mut self) -> Result<()> {
        self.stream = self.stream.device().stream()?;
        Ok(())
    }

    fn some_values(&mut self, len: usize) -> &'c [u32] {
        &self.common.values[self.random.usize(..LARGE)..][..len]
    }

    fn few_values(&mut self) -> &'c [u32] {
        let len = 1 << self.random.u32(..12);
        self.some_values(len)
    }

    fn copy_borrowed(&mut self) -> Result<()> {
        let values = self.few_values();
        let mut copy = self.stream.scratch(values.len())?;
        self.stream.copy(&self.stream.buffer_from(values)?, &mut copy)?;
        assert!(copy.to_vec()? == values);
        Ok(())
    }

    fn copy_pinned(&mut self) -> Result<()> {
        let values = self.few_values();
        let device = self.stream.device();
        let buffer = self.stream.buffer_from(device.pinned_from(values)?)?;
        assert!(
            self.stream.download(&buffer, device.pinned(values.len())?)?.wait()?[..] == *values
        );
        Ok(())
    }

    fn copy_in_scope(&mut self) -> Result<()> {
        let values = self.few_values();
        let mut back = vec![0; values.len()];
        self.stream.scope(|s| {
            let mut buffer = s.scratch(values.len())?;
            s.upload(values, &mut buffer)?;
            s.download(&buffer, &mut back).map(drop)
        })?;
        assert!(back == values);
        Ok(())
    }

    fn copy_in_background(&mut self) -> Result<()> {
        let values = self.some_values(LARGE);
        let buffer = self.stream.buffer_from(values.to_vec())?;
        assert!(self.stream.read_vec(&buffer)?.wait()? == values);
        Ok(())
    }

    fn cancel(&mut self) -> Result<()> {
        let token = self.stream.device().cancel_token()?;
        token.cancel();
        let mut y = self.stream.zeros(LEN)?;
        let skipped = mix(&self.stream.cancellable(&token), LEN, 1, &self.common.ones, &mut y)?;
        expect_error(skipped.wait(), ErrorKind::Cancelled, &[]);
        Ok(())
    }

    fn panic(&mut self) -> Result<()> {
        let mut y = self.stream.zeros(LEN)?;
        fail(&self.stream, 1, &mut y)?;
        expect_error(self.stream.to_vec(&y), ErrorKind::KernelPanic, &["planted failure"]);
        Ok(())
    }
}

fn record(stream: &Stream, common: &Common, counter: &mut Counter) -> Result<Graph> {
    let Counter { buffer, .. } = counter;
    stream.record(|r| (0..2).try_for_each(|_| add_few(r, &common.ones, buffer).map(drop)))
}
