//! Runs on the CPU the tasks for which a device had too little memory.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::submitter::ignore_panic;
use super::task::Job;
use super::{Place, State};
use crate::helpers;
use crate::sync::lock;

/// A job that waits here keeps its place on the device. So there are few, and callers who find the
/// device full run their tasks themselves.
#[derive(Default)]
pub struct Retries(Mutex<Backlog>);

#[derive(Default)]
struct Backlog {
    jobs: VecDeque<Job>,
    threads: usize,
}

impl Retries {
    /// Tells whether the caller is to start another thread that calls `work`.
    pub fn add(&self, job: Job) -> bool {
        let mut backlog = lock(&self.0);
        backlog.jobs.push_back(job);
        let wants_thread = backlog.threads < helpers::cores();
        backlog.threads += usize::from(wants_thread);
        wants_thread
    }

    /// Runs jobs that came from this place until there are none.
    pub fn work(&self, from: Place, state: &Mutex<State>) {
        while let Some(job) = self.next() {
            let mut moved = lock(state);
            moved.stats(from).in_flight -= 1;
            moved.enter(Place::Cpu);
            drop(moved);
            ignore_panic(|| job.run_here(state));
        }
    }

    fn next(&self) -> Option<Job> {
        let mut backlog = lock(&self.0);
        let job = backlog.jobs.pop_front();
        backlog.threads -= usize::from(job.is_none());
        job
    }
}
