//! The time that a thread, or the process, spends on a core.

use std::sync::LazyLock;
use std::time::Duration;

use cpu_time::{ProcessTime, ThreadTime};

pub fn thread_time() -> Duration {
    ThreadTime::now().as_duration()
}

pub fn process_time() -> Duration {
    ProcessTime::now().as_duration()
}

/// The least time that these clocks can show. In some sandboxes it is 10 ms, whatever they claim.
pub fn tick() -> Duration {
    static TICK: LazyLock<Duration> = LazyLock::new(|| {
        let step = || {
            let start = thread_time();
            std::iter::repeat_with(thread_time).find(|&now| now > start).map(|now| now - start)
        };
        (0..3).filter_map(|_| step()).min().unwrap_or_default()
    });
    *TICK
}
