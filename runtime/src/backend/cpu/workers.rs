//! The threads that serve the CPU's streams.
//!
//! A stream has a thread only while it has work that can run. So a thousand streams that are idle,
//! or that wait for another, cost none.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::queue::Queue;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::modelled::{
    Condvar, Mutex, MutexGuard, lock, thread, wait_briefly_while, wait_while,
};

/// More than the cores, since a long kernel must not hold up the streams that do not depend on it.
const MOST_THREADS: usize = 128;
/// A thread that has had no work for this long ends, unless it is the last.
const LINGER: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Roster {
    ready: VecDeque<Arc<Queue>>,
    threads: usize,
    /// Of `threads`, those that serve no queue.
    idle: usize,
    is_closed: bool,
}

#[derive(Default)]
pub struct Workers {
    roster: Mutex<Roster>,
    posted: Condvar,
}

impl Workers {
    /// From here on one thread is always there, so work goes on even if the system grants no more.
    pub fn start_first(self: &Arc<Self>) -> Result<()> {
        let mut roster = lock(&self.roster);
        if roster.threads > 0 {
            return Ok(());
        }
        self.start(&mut roster).map_err(|cause| {
            let message =
                format!("cannot start a thread for a stream ({cause}); use fewer threads");
            Error::new(ErrorKind::Driver, message)
        })
    }

    pub fn post(self: &Arc<Self>, queue: Arc<Queue>) {
        let mut roster = lock(&self.roster);
        roster.ready.push_back(queue);
        self.call_one(roster);
    }

    pub fn close(&self) {
        lock(&self.roster).is_closed = true;
        self.posted.notify_all();
    }

    /// Each thread that takes a queue calls the next, so a burst of short jobs starts few.
    fn call_one(self: &Arc<Self>, mut roster: MutexGuard<'_, Roster>) {
        if roster.ready.is_empty() {
            return;
        }
        if roster.idle > 0 {
            drop(roster);
            self.posted.notify_one();
        } else if roster.threads < MOST_THREADS {
            // On failure, the queue waits for a thread that is there already.
            _ = self.start(&mut roster);
        }
    }

    fn start(self: &Arc<Self>, roster: &mut Roster) -> std::io::Result<()> {
        let workers = Arc::clone(self);
        thread::Builder::new().name("warplend-stream".into()).spawn(move || workers.work())?;
        roster.threads += 1;
        roster.idle += 1;
        Ok(())
    }

    fn work(self: Arc<Self>) {
        let has_nothing = |roster: &mut Roster| roster.ready.is_empty() && !roster.is_closed;
        let mut roster = lock(&self.roster);
        loop {
            roster = wait_briefly_while(&self.posted, roster, LINGER, has_nothing);
            if roster.threads == 1 {
                roster = wait_while(&self.posted, roster, has_nothing);
            }
            roster.idle -= 1;
            let Some(queue) = roster.ready.pop_front() else {
                roster.threads -= 1;
                return;
            };
            self.call_one(roster);
            queue.serve();
            drop(queue);
            roster = lock(&self.roster);
            roster.idle += 1;
        }
    }
}
