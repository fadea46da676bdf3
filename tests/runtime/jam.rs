//! A stream that is stalled, and whose queue can be filled until a thread blocks inside a launch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use warplend::Result;
use warplend::prelude::*;
use warplend_tests::{Stall, patient_stall};

use crate::kernels::add_few;

pub const LEN: usize = 4;

/// No queue may take this many launches.
const TOO_MANY: u32 = 100_000;

#[derive(Default)]
struct Progress {
    launches: AtomicU32,
    should_stop: AtomicBool,
}

pub struct Jam {
    pub stream: Stream,
    /// Each launch that fills the queue reads these.
    pub ones: Arc<DeviceBuffer<u32>>,
    sums: Option<DeviceBuffer<u32>>,
    stall: Option<Stall>,
    progress: Arc<Progress>,
    filler: Option<JoinHandle<Result<DeviceBuffer<u32>>>>,
}

impl Jam {
    /// A stream that still runs, with its kernel loaded.
    pub fn prepare(device: &Device) -> Result<Self> {
        let stream = device.stream()?;
        let ones = Arc::new(stream.buffer_from(&[1; LEN])?);
        let mut sums = stream.zeros(LEN)?;
        add_few(&stream, &ones, &mut sums)?.wait()?;
        Ok(Self {
            stream,
            ones,
            sums: Some(sums),
            stall: None,
            progress: Arc::default(),
            filler: None,
        })
    }

    pub fn stall(&mut self) {
        self.stall = Some(patient_stall(&self.stream));
    }

    /// Launches from another thread, and returns once that gets no further.
    #[track_caller]
    pub fn fill(&mut self) {
        let stream = self.stream.clone();
        let ones = Arc::clone(&self.ones);
        let progress = Arc::clone(&self.progress);
        let mut sums = self.sums.take().unwrap();
        self.filler = Some(thread::spawn(move || {
            while !progress.should_stop.load(Relaxed) && progress.launches.load(Relaxed) < TOO_MANY
            {
                add_few(&stream, &ones, &mut sums)?;
                progress.launches.fetch_add(1, Relaxed);
            }
            Ok(sums)
        }));
        let mut seen = 0;
        while !self.filler.as_ref().is_some_and(JoinHandle::is_finished) {
            thread::sleep(Duration::from_millis(100));
            let earlier = std::mem::replace(&mut seen, self.progress.launches.load(Relaxed));
            if seen > 0 && seen == earlier {
                break;
            }
        }
        self.expect_on("filling the queue");
    }

    /// Checks that the stream is still stalled after `step`, and its queue still full if it was.
    #[track_caller]
    pub fn expect_on(&self, step: &str) {
        assert!(self.stall.as_ref().unwrap().is_on(), "{step} waited for the stalled stream");
        let launches = self.progress.launches.load(Relaxed);
        assert!(launches < TOO_MANY, "a stalled stream took {launches} launches without blocking");
    }

    /// Lets the stream run, and checks that none of its launches was lost.
    pub fn clear(mut self) -> Result<()> {
        self.progress.should_stop.store(true, Relaxed);
        self.stall = None;
        if let Some(filler) = self.filler.take() {
            let sums = filler.join().unwrap()?;
            assert_eq!(self.stream.to_vec(&sums)?, [1 + self.progress.launches.load(Relaxed); LEN]);
        }
        self.stream.synchronize()
    }
}
