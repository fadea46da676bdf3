//! What the threads of a random program share, and the model that judges their results.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};

use warplend::prelude::*;
use warplend::{Error, ErrorKind, Result};

use crate::kernels::payload;

pub const THREADS: usize = 3;
pub const STEPS: usize = 20;
pub const BUFFERS: usize = 4;
/// The most in one step. Each may fail.
pub const REPLAYS: usize = 3;

/// A set of failures. Each step of each thread has a bit for its panic, and cancellations share one.
pub type Failures = u64;
pub const CANCELLED: Failures = 1 << 63;
const _: () = assert!(THREADS * STEPS < 63);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setup {
    Small,
    /// Enough for copies in the background, and in two parts.
    Large,
    /// Copies go in chunks, or with no staging.
    LargeWithLittleStaging,
}

#[derive(Debug, PartialEq)]
pub enum Finding {
    /// A call succeeded, with other values than the model's.
    WrongData(&'static str),
    /// A call succeeded, or gave another error, where the model has a failure.
    LostFailure(&'static str),
    /// An error that the program did not cause, or that comes again and again.
    StrayError(String),
}

/// A run of a buffer's three segments. Kernels keep to the first two, which are short.
#[derive(Clone)]
pub struct Part {
    pub segments: Range<usize>,
    pub elements: Range<usize>,
}

/// A buffer with its model. Its lock decides the order of the calls on it.
pub struct Modelled {
    pub buffer: DeviceBuffer<u32>,
    pub values: Vec<u32>,
    poison: [Failures; 3],
}

impl Modelled {
    pub fn zeros(stream: &Stream, len: usize) -> Result<Self> {
        Ok(Self { buffer: stream.zeros(len)?, values: vec![0; len], poison: [0; 3] })
    }

    /// A reader of the part must get one of these.
    pub fn poison_of(&self, part: &Part) -> Failures {
        self.poison[part.segments.clone()].iter().fold(0, |all, one| all | one)
    }

    pub fn values_of(&self, part: &Part) -> Vec<u32> {
        self.values[part.elements.clone()].to_vec()
    }

    pub fn set(&mut self, part: &Part, values: &[u32], poison: Failures) {
        self.values[part.elements.clone()].copy_from_slice(values);
        self.poison[part.segments.clone()].fill(poison);
    }
}

pub struct World {
    pub device: Device,
    pub setup: Setup,
    pub streams: Vec<Stream>,
    pub len: usize,
    buffers: Vec<Mutex<Modelled>>,
    /// A word for each thread, in memory that the runtime does not order.
    pub stamps: &'static [AtomicU32],
    table: Vec<u32>,
    injected: AtomicU64,
    reported: AtomicU64,
    failures_read: AtomicU64,
    findings: Mutex<Vec<Finding>>,
}

impl World {
    pub fn new(device: Device, setup: Setup) -> Result<Self> {
        let len = if setup == Setup::Small { 96 } else { 300_000 };
        let stamps = Box::leak(Box::new(device.pinned::<u32>(THREADS)?)).as_mut_ptr();
        if setup == Setup::LargeWithLittleStaging {
            device.set_pinned_limit(600 << 10);
        }
        Ok(Self {
            streams: (0..3).map(|_| device.stream()).collect::<Result<_>>()?,
            device,
            setup,
            len,
            buffers: Vec::new(),
            // SAFETY: the words are never freed, and are accessed only atomically.
            stamps: unsafe { std::slice::from_raw_parts(stamps.cast(), THREADS) },
            table: payload(1, len + (1 << 16)),
            injected: 0.into(),
            reported: 0.into(),
            failures_read: 0.into(),
            findings: Mutex::default(),
        })
    }

    pub fn reset(&mut self) -> Result<()> {
        let zeros = |_| Modelled::zeros(&self.streams[0], self.len).map(Mutex::new);
        self.buffers = (0..BUFFERS).map(zeros).collect::<Result<_>>()?;
        self.injected = 0.into();
        self.reported = 0.into();
        self.device.synchronize()
    }

    pub fn part(&self, segments: Range<usize>) -> Part {
        let bounds = [0, 32, 64, self.len];
        Part { elements: bounds[segments.start]..bounds[segments.end], segments }
    }

    pub fn values(&self, seed: u16, len: usize) -> Vec<u32> {
        self.table[usize::from(seed)..][..len].to_vec()
    }

    pub fn lock(&self, buffer: usize) -> MutexGuard<'_, Modelled> {
        self.buffers[buffer].lock().unwrap()
    }

    pub fn inject(&self, failure: Failures) {
        self.injected.fetch_or(failure, SeqCst);
    }

    /// How many reads of poisoned memory have been judged.
    pub fn failures_read(&self) -> u64 {
        self.failures_read.load(SeqCst)
    }

    fn find(&self, finding: Finding) {
        self.findings.lock().unwrap().push(finding);
    }

    /// Notes an error that a call gave, and tells which failure it is.
    pub fn hear(&self, error: &Error) -> Failures {
        let number = || error.to_string().rsplit_once("failure ")?.1.parse::<u32>().ok();
        let failure = match error.kind() {
            ErrorKind::Cancelled => CANCELLED,
            ErrorKind::KernelPanic => number().map_or(0, |number| 1 << number),
            _ => 0,
        };
        if failure & self.injected.load(SeqCst) == 0 {
            self.find(Finding::StrayError(error.to_string()));
        }
        self.reported.fetch_or(failure, SeqCst);
        failure
    }

    /// Judges a call whose success tells whether its data was right. Work with no `poison` may
    /// still give an earlier failure of its stream.
    pub fn judge(&self, call: &'static str, poison: Failures, outcome: Result<bool>) {
        let heard = outcome.as_ref().err().map_or(0, |error| self.hear(error));
        if poison != 0 {
            self.failures_read.fetch_add(1, SeqCst);
            if heard & poison == 0 {
                self.find(Finding::LostFailure(call));
            }
        } else if let Ok(false) = outcome {
            self.find(Finding::WrongData(call));
        }
    }

    /// Repeats a call until no earlier failure is left for it to give.
    fn past_earlier_failures<T>(&self, call: impl Fn() -> Result<T>) -> Option<T> {
        let attempt = |_| call().inspect_err(|error| _ = self.hear(error)).ok();
        let value = (0..=THREADS * STEPS * REPLAYS).find_map(attempt);
        if value.is_none() {
            self.find(Finding::StrayError("errors without end".to_owned()));
        }
        value
    }

    /// Reads a part and waits for that, while nobody can change it.
    pub fn read_now(&self, stream: &Stream, from: &Modelled, part: &Part) {
        let read = || {
            let values = stream.to_vec(&from.buffer.view(part.elements.clone()))?;
            Ok(values == from.values[part.elements.clone()])
        };
        match from.poison_of(part) {
            0 => self.judge("to_vec", 0, Ok(self.past_earlier_failures(read).unwrap_or(true))),
            poison => self.judge("to_vec", poison, read()),
        }
    }

    /// Checks that every failure has been reported to someone, and what the buffers hold.
    pub fn finish(&self) -> Vec<Finding> {
        self.past_earlier_failures(|| self.device.synchronize());
        let unreported = self.injected.load(SeqCst) & !self.reported.load(SeqCst);
        // A cancellation may come too late to have an effect.
        if unreported & !CANCELLED != 0 {
            self.find(Finding::LostFailure("the last synchronize"));
        }
        for buffer in 0..BUFFERS {
            for segment in 0..3 {
                let part = self.part(segment..segment + 1);
                self.read_now(&self.streams[0], &self.lock(buffer), &part);
            }
        }
        std::mem::take(&mut self.findings.lock().unwrap())
    }
}
