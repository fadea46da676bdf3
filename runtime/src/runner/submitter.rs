//! The one thread that serves a device.

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::retries::Retries;
use super::task::{Flight, Job};
use super::{Place, State};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use crate::unwind;

/// It polls without sleeping for this long after anything has happened.
const SPIN: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(50);

thread_local! {
    /// The state of the runner that this thread works for, if any.
    static OWN_RUNNER: Cell<*const Mutex<State>> = const { Cell::new(std::ptr::null()) };
}

#[derive(Debug)]
pub struct Submitter {
    state: Arc<Mutex<State>>,
    running: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl Submitter {
    pub fn start(index: usize, device: &Device, state: Arc<Mutex<State>>) -> Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let served = device.clone();
        let shared_state = Arc::clone(&state);
        let spawned = thread::Builder::new()
            .name("warplend-submitter".into())
            .spawn(move || serve(index, &served, &shared_state, &jobs));
        let thread = spawned.map_err(|cause| {
            Error::new(
                ErrorKind::Driver,
                format!("cannot start a thread for the {device}: {cause}"),
            )
        })?;
        Ok(Self { state, running: Some((sender, thread)) })
    }

    pub fn send(&self, job: Job) {
        let sent = self.running.as_ref().is_some_and(|(sender, _)| sender.send(job).is_ok());
        assert!(sent, "the thread ends only when this is dropped");
    }
}

impl Drop for Submitter {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            // A callback may have held the runner's last reference, on a thread that this one is,
            // or waits for.
            if OWN_RUNNER.get() != Arc::as_ptr(&self.state) {
                let _ = thread.join();
            }
        }
    }
}

/// Runs a user's callback. Its panic has been printed, and must not harm other tasks.
pub fn ignore_panic(report: impl FnOnce()) {
    let _ = unwind::contain(report);
}

fn serve(index: usize, device: &Device, state: &Mutex<State>, jobs: &Receiver<Job>) {
    let place = Place::Device(index);
    let mut flights = Vec::<Flight>::new();
    let mut last_news = Instant::now();
    let retries = Retries::default();
    OWN_RUNNER.set(state);
    thread::scope(|threads| {
        loop {
            let job = match (last_news.elapsed() < SPIN, flights.is_empty()) {
                (true, _) => jobs.try_recv().ok(),
                (false, false) => jobs.recv_timeout(NAP).ok(),
                (false, true) => match jobs.recv() {
                    Ok(job) => Some(job),
                    Err(_) => return,
                },
            };
            match job {
                Some(job) => {
                    flights.push(job.start(device.stream()));
                    last_news = Instant::now();
                }
                None => thread::yield_now(),
            }
            for flight in flights.extract_if(.., |flight| flight.has_ended()) {
                let (job, result) = flight.finish();
                let kind = result.as_ref().err().map(Error::kind);
                lock(state).devices[index].1 |= kind == Some(ErrorKind::Fault);
                if kind == Some(ErrorKind::OutOfMemory) {
                    if retries.add(job) {
                        threads.spawn(|| {
                            OWN_RUNNER.set(state);
                            retries.work(place, state);
                        });
                    }
                } else {
                    ignore_panic(|| job.report(state, result, place));
                }
                last_news = Instant::now();
            }
        }
    });
}
