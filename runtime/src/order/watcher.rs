//! The thread that watches events, and runs callbacks when their work has ended.
//!
//! The driver's own host functions would stall their stream, and never run after a fault.

use std::time::{Duration, Instant};

use super::Mark;
use crate::sync::modelled::{pause, thread};
use crate::{Device, unwind};

pub type Callback = Box<dyn FnOnce() + Send>;

/// The pause between polls grows with the time since anything happened, within these bounds.
const PAUSES: [Duration; 2] = [Duration::from_micros(10), Duration::from_micros(500)];
/// With nothing to watch for this long, the thread ends. A model has no clock.
const LINGER: Duration = Duration::from_millis(if cfg!(test) { 0 } else { 50 });

impl Device {
    /// Calls `callback` on the watcher's thread once the work has ended, or the device has faulted.
    pub(crate) fn watch(&self, mark: Mark, callback: Callback) {
        let mut state = self.lock();
        // The event must be recorded before later work is queued.
        state.is_done(mark);
        state.watches.push((mark, callback));
        if !std::mem::replace(&mut state.is_watching, true) {
            drop(state);
            let device = self.clone();
            if thread::Builder::new()
                .name("warplend-watcher".into())
                .spawn(move || device.keep_watch())
                .is_err()
            {
                self.keep_watch();
            }
        }
    }

    fn keep_watch(&self) {
        let mut last_news = Instant::now();
        loop {
            let mut state = self.lock();
            let mut watches = std::mem::take(&mut state.watches);
            if watches.is_empty() && last_news.elapsed() >= LINGER {
                state.is_watching = false;
                return;
            }
            let mut busy_lanes = Vec::new();
            let mut is_due = |mark: Mark| {
                let is_hopeless = busy_lanes
                    .iter()
                    .any(|busy: &Mark| busy.lane == mark.lane && busy.number <= mark.number);
                let is_done = !is_hopeless && state.is_done(mark);
                busy_lanes.extend((!is_done && !is_hopeless).then_some(mark));
                is_done
            };
            let due: Vec<_> = watches.extract_if(.., |(mark, _)| is_due(*mark)).collect();
            state.watches = watches;
            drop(state);
            if due.is_empty() {
                pause((last_news.elapsed() / 16).clamp(PAUSES[0], PAUSES[1]));
            }
            for (_, callback) in due {
                // The panic has been printed, and must not take the other callbacks with it.
                let _ = unwind::contain(callback);
                last_news = Instant::now();
            }
        }
    }
}
