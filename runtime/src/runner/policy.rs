//! Chooses between a device that has room and the CPU.

use std::collections::HashMap;
use std::time::Duration;

use super::Place;

/// How a task's place is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// The emptiest device that has room.
    GpuIfRoom,
    /// That device only if tasks of this [kind](super::Task::kind) have been ending sooner there.
    EarliestFinish,
}

/// One task in this many tries the slower side, in case that has changed.
const RETRY: u32 = 64;

#[derive(Debug, Default)]
struct Estimate {
    /// Seconds for one task, on the CPU and on a device.
    seconds: [Option<f64>; 2],
    choices: u32,
}

#[derive(Debug, Default)]
pub struct Estimates(HashMap<&'static str, Estimate>);

impl Estimates {
    pub fn prefers_device(&mut self, kind: &'static str, tasks_ahead: usize) -> bool {
        let estimate = self.0.entry(kind).or_default();
        estimate.choices = estimate.choices.wrapping_add(1);
        match estimate.seconds {
            [Some(cpu), Some(device)] => {
                (device * (tasks_ahead + 1) as f64 <= cpu) != estimate.choices.is_multiple_of(RETRY)
            }
            [_, device] => device.is_none(),
        }
    }

    /// `crowd` is the number of tasks that were in that place when this one came.
    pub fn learn(&mut self, kind: &'static str, place: Place, time: Duration, crowd: usize) {
        let (side, new) = if place == Place::Cpu {
            (0, time.as_secs_f64())
        } else {
            (1, time.as_secs_f64() / crowd as f64)
        };
        let seconds = &mut self.0.entry(kind).or_default().seconds[side];
        // A first run also loads kernels, so a faster time is believed at once.
        *seconds =
            Some(seconds.filter(|&old| old < new).map_or(new, |old| 0.75 * old + 0.25 * new));
    }
}
