//! The thread that watches events, and runs callbacks when their work has ended.
//!
//! The driver's own host functions would stall their stream, and never run after a fault.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Mark, Order};
use crate::patience::Patience;
use crate::sync::modelled::{Condvar, Mutex, lock, thread, wait_briefly_while};
use crate::unwind;

pub type Callback = Box<dyn FnOnce() + Send>;

/// After any news, the thread stays awake for so long.
const SPIN: Duration = Duration::from_micros(200);
/// With nothing to watch for this long, the thread ends.
const LINGER: Duration = Duration::from_millis(50);
/// How often it looks whether chores can be done.
const CHORE_PERIOD: Duration = Duration::from_millis(10);
/// A lane's callbacks are called for so many pieces of work in a row. Then it is the next lane's turn.
const MOST_IN_A_ROW: usize = 16;
/// While nothing happens, it sleeps this many times as long as it takes to ask every lane.
const REST: u32 = 16;
/// A device may never be idle, so this many chores are done in any case.
const MOST_CHORES: usize = 256;

/// Each has a thread of its own.
#[derive(Clone, Copy)]
enum Post {
    /// Its callbacks may be the user's, and so may block.
    General,
    /// Other devices' work waits for its callbacks.
    Relay,
}

#[derive(Default)]
pub struct Watchers([Watcher; 2]);

#[derive(Default)]
struct Watcher {
    watches: Mutex<Watches>,
    news: Condvar,
}

#[derive(Default)]
struct Watches {
    callbacks: BTreeMap<Mark, VecDeque<Callback>>,
    chores: Vec<Callback>,
    has_news: bool,
    is_asleep: bool,
    has_thread: bool,
}

/// A panic has been printed, and must not take the other callbacks with it.
fn run(callback: Callback) {
    let _ = unwind::contain(callback);
}

impl Order {
    /// Calls `callback` on the watcher's thread once the work has ended, or the device has faulted.
    pub fn watch(self: &Arc<Self>, mark: Mark, callback: Callback) {
        self.watch_at(Post::General, mark, callback);
    }

    /// The same, on a thread that runs no code of the user's.
    pub fn relay(self: &Arc<Self>, mark: Mark, callback: Callback) {
        self.watch_at(Post::Relay, mark, callback);
    }

    fn watcher(&self, post: Post) -> &Watcher {
        &self.watchers.0[post as usize]
    }

    fn watch_at(self: &Arc<Self>, post: Post, mark: Mark, callback: Callback) {
        // The event must be recorded before later work is queued.
        self.is_done(mark);
        self.tell_watcher(post, |watches| {
            watches.callbacks.entry(mark).or_default().push_back(callback)
        });
    }

    /// For a call of the driver that waits for the whole GPU, and freezes all other threads
    /// meanwhile. It is made now if no work is in flight, and otherwise once that is so.
    pub fn when_idle(self: &Arc<Self>, chore: Callback) {
        if self.backend.info().ordinal.is_none() || self.is_idle() {
            return chore();
        }
        self.tell_watcher(Post::General, |watches| watches.chores.push(chore));
    }

    /// Does the chores now, and tells whether there were any.
    pub fn do_chores(&self) -> bool {
        let chores = std::mem::take(&mut lock(&self.watcher(Post::General).watches).chores);
        chores.into_iter().map(run).count() > 0
    }

    fn tell_watcher(self: &Arc<Self>, post: Post, add: impl FnOnce(&mut Watches)) {
        let mut watches = lock(&self.watcher(post).watches);
        add(&mut watches);
        watches.has_news = true;
        let (had_thread, is_asleep) = (watches.has_thread, watches.is_asleep);
        watches.has_thread = true;
        drop(watches);
        if is_asleep {
            self.watcher(post).news.notify_one();
        } else if !had_thread {
            let order = Arc::clone(self);
            let builder = thread::Builder::new().name("warplend-watcher".into());
            if builder.spawn(move || order.keep_watch(post)).is_err() {
                self.keep_watch(post);
            }
        }
    }

    fn keep_watch(&self, post: Post) {
        let mut patience = Patience::spinning_for(SPIN);
        let mut last_look = Instant::now();
        loop {
            let round = Instant::now();
            let has_called = self.call_those_due(post);
            let rest = (round.elapsed() * REST).min(CHORE_PERIOD);
            let mut watches = lock(&self.watcher(post).watches);
            if std::mem::take(&mut watches.has_news) || has_called {
                patience = Patience::spinning_for(SPIN);
            }
            let chores = watches.chores.len();
            let nap = patience.nap();
            let sleep = match (watches.callbacks.is_empty(), chores) {
                // A model has no clock, so its thread ends as soon as it may.
                (true, 0) if cfg!(test) || nap.is_some() => Some(LINGER),
                (true, _) => nap.map(|_| CHORE_PERIOD),
                (false, _) => nap.map(|nap| nap.max(rest)),
            };
            if let Some(time) = sleep {
                watches.is_asleep = true;
                watches =
                    wait_briefly_while(&self.watcher(post).news, watches, time, |it| !it.has_news);
                watches.is_asleep = false;
                if watches.callbacks.is_empty() && watches.chores.is_empty() {
                    watches.has_thread = false;
                    return;
                }
            }
            drop(watches);
            if chores > 0 && last_look.elapsed() >= CHORE_PERIOD {
                last_look = Instant::now();
                if chores >= MOST_CHORES || self.is_idle() {
                    self.do_chores();
                }
            }
            if sleep.is_none() && !has_called {
                patience.pause();
            }
        }
    }

    /// A lane's work ends in order, so it asks no further than the first that has not.
    fn call_those_due(&self, post: Post) -> bool {
        let mut from = Unbounded;
        let mut has_called = false;
        let mut in_a_row = 0;
        loop {
            let watches = lock(&self.watcher(post).watches);
            let next = watches.callbacks.range((from, Unbounded)).next().map(|(&mark, _)| mark);
            drop(watches);
            let Some(mark) = next else { return has_called };
            if !matches!(from, Excluded(Mark { lane, .. }) if lane == mark.lane) {
                in_a_row = 0;
            }
            in_a_row += 1;
            if in_a_row > MOST_IN_A_ROW || !self.is_done(mark) {
                from = Excluded(Mark { number: u64::MAX, ..mark });
                continue;
            }
            let due = lock(&self.watcher(post).watches).callbacks.remove(&mark);
            due.into_iter().flatten().for_each(run);
            from = Excluded(mark);
            has_called = true;
        }
    }
}
