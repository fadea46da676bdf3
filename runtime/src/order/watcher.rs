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
/// How often the thread checks whether the device is idle enough for chores.
const CHORE_PERIOD: Duration = Duration::from_millis(10);
/// A lane's callbacks are called for so many pieces of work in a row. Then it is the next lane's turn.
const MOST_IN_A_ROW: usize = 16;
/// While nothing happens, the thread sleeps this many times as long as polling every lane takes.
const REST: u32 = 16;
/// A device may never be idle, so this many chores are done in any case.
const MOST_CHORES: usize = 256;

/// What a watcher is for. Each role has a thread of its own.
#[derive(Clone, Copy)]
enum Role {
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
        self.watch_at(Role::General, mark, callback);
    }

    /// As `watch`, but on a thread that no callback of the user's can block.
    pub fn relay(self: &Arc<Self>, mark: Mark, callback: Callback) {
        self.watch_at(Role::Relay, mark, callback);
    }

    fn watcher(&self, role: Role) -> &Watcher {
        &self.watchers.0[role as usize]
    }

    fn watch_at(self: &Arc<Self>, role: Role, mark: Mark, callback: Callback) {
        // The event must be recorded before later work is queued.
        self.is_done(mark);
        self.tell_watcher(role, |watches| {
            watches.callbacks.entry(mark).or_default().push_back(callback)
        });
    }

    /// For a call of the driver that waits for the whole GPU, and freezes all other threads
    /// meanwhile. It is made now if no work is in flight, and otherwise once that is so.
    pub fn when_idle(self: &Arc<Self>, chore: Callback) {
        if self.backend.info().ordinal.is_none() || self.is_idle() {
            return chore();
        }
        self.tell_watcher(Role::General, |watches| watches.chores.push(chore));
    }

    /// Does the chores now, and tells whether there were any.
    pub fn do_chores(&self) -> bool {
        let chores = std::mem::take(&mut lock(&self.watcher(Role::General).watches).chores);
        chores.into_iter().map(run).count() > 0
    }

    fn tell_watcher(self: &Arc<Self>, role: Role, add: impl FnOnce(&mut Watches)) {
        let mut watches = lock(&self.watcher(role).watches);
        add(&mut watches);
        watches.has_news = true;
        let (had_thread, is_asleep) = (watches.has_thread, watches.is_asleep);
        watches.has_thread = true;
        drop(watches);
        if is_asleep {
            self.watcher(role).news.notify_one();
        } else if !had_thread {
            let order = Arc::clone(self);
            let builder = thread::Builder::new().name("warplend-watcher".into());
            if builder.spawn(move || order.keep_watch(role)).is_err() {
                self.keep_watch(role);
            }
        }
    }

    fn keep_watch(&self, role: Role) {
        let mut patience = Patience::spinning_for(SPIN);
        let mut last_look = Instant::now();
        loop {
            let round = Instant::now();
            let has_called = self.call_those_due(role);
            let rest = (round.elapsed() * REST).min(CHORE_PERIOD);
            let mut watches = lock(&self.watcher(role).watches);
            if std::mem::take(&mut watches.has_news) || has_called {
                patience = Patience::spinning_for(SPIN);
            }
            let chores = watches.chores.len();
            let nap = patience.nap();
            let sleep = match (watches.callbacks.is_empty(), chores) {
                // The model checker has no clock, so there the thread ends as soon as it may.
                (true, 0) if cfg!(test) || nap.is_some() => Some(LINGER),
                (true, _) => nap.map(|_| CHORE_PERIOD),
                (false, _) => nap.map(|nap| nap.max(rest)),
            };
            if let Some(time) = sleep {
                watches.is_asleep = true;
                watches =
                    wait_briefly_while(&self.watcher(role).news, watches, time, |it| !it.has_news);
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
    fn call_those_due(&self, role: Role) -> bool {
        let mut from = Unbounded;
        let mut has_called = false;
        let mut in_a_row = 0;
        loop {
            let watches = lock(&self.watcher(role).watches);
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
            let due = lock(&self.watcher(role).watches).callbacks.remove(&mark);
            due.into_iter().flatten().for_each(run);
            from = Excluded(mark);
            has_called = true;
        }
    }
}
