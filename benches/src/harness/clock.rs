//! The time that a thread, or the process, spends on a core.

use std::sync::LazyLock;
use std::time::Duration;

fn read(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `time`.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    assert_eq!(status, 0, "this system has no clock of CPU time");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn thread_time() -> Duration {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub fn process_time() -> Duration {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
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
