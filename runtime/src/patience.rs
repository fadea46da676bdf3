//! How a thread passes the time between two polls.

use std::time::{Duration, Instant};

use crate::sync::modelled::thread;

/// After this long, a thread that spins lets others have its core.
pub const SELFISH: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_micros(500);

/// Spins at first, since waking from a sleep takes 50 microseconds or more. Later it sleeps, for a
/// small share of the time that it has waited.
pub struct Patience {
    since: Instant,
    spin: Duration,
}

impl Patience {
    pub fn spinning_for(spin: Duration) -> Self {
        Self { since: Instant::now(), spin }
    }

    /// How long to sleep now; `None` while it spins.
    pub fn nap(&self) -> Option<Duration> {
        let waited = self.since.elapsed();
        // The model checker has no clock.
        (waited >= self.spin && !cfg!(test)).then(|| (waited / 128).min(LONGEST_NAP))
    }

    pub fn pause(&self) {
        match self.nap() {
            Some(time) => thread::sleep(time),
            None if cfg!(test) => thread::yield_now(),
            None => {
                // A poll takes the driver's lock from threads that launch, so polls grow rarer.
                let waited = self.since.elapsed();
                while waited > SELFISH && self.since.elapsed() < waited + waited / 64 {
                    thread::yield_now();
                }
            }
        }
    }
}
