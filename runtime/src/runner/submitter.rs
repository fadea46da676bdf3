//! The one thread that serves a device.

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::retries::Retries;
use super::task::{Flight, Job};
use super::{Books, Place};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use crate::unwind;

/// It polls without sleeping for this long after anything has happened.
const ALERT: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(50);

thread_local! {
    /// The books of the runner that this thread works for, if any.
    static EMPLOYER: Cell<*const Mutex<Books>> = const { Cell::new(std::ptr::null()) };
}

#[derive(Debug)]
pub struct Submitter {
    books: Arc<Mutex<Books>>,
    running: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl Submitter {
    pub fn start(index: usize, device: &Device, books: Arc<Mutex<Books>>) -> Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let served = device.clone();
        let shared_books = Arc::clone(&books);
        let spawned = thread::Builder::new()
            .name("warplend-submitter".into())
            .spawn(move || serve(index, &served, &shared_books, &jobs));
        let thread = spawned.map_err(|cause| {
            Error::new(
                ErrorKind::Driver,
                format!("cannot start a thread for the {device}: {cause}"),
            )
        })?;
        Ok(Self { books, running: Some((sender, thread)) })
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
            if EMPLOYER.get() != Arc::as_ptr(&self.books) {
                let _ = thread.join();
            }
        }
    }
}

/// A callback's panic has been printed, and must not harm other tasks.
pub fn shielded(report: impl FnOnce()) {
    let _ = unwind::contain(report);
}

fn serve(index: usize, device: &Device, books: &Mutex<Books>, jobs: &Receiver<Job>) {
    let place = Place::Device(index);
    let mut flights = Vec::<Flight>::new();
    let mut last_news = Instant::now();
    let retries = Retries::default();
    EMPLOYER.set(books);
    thread::scope(|threads| {
        loop {
            let job = match (last_news.elapsed() < ALERT, flights.is_empty()) {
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
                let (job, result) = flight.land();
                let kind = result.as_ref().err().map(Error::kind);
                lock(books).devices[index].1 |= kind == Some(ErrorKind::Fault);
                if kind == Some(ErrorKind::OutOfMemory) {
                    if retries.add(job) {
                        threads.spawn(|| {
                            EMPLOYER.set(books);
                            retries.work(place, books);
                        });
                    }
                } else {
                    shielded(|| job.report(books, result, place));
                }
                last_news = Instant::now();
            }
        }
    });
}
