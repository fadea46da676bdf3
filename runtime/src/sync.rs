//! Locks that a panic elsewhere does not poison.

macro_rules! locking {
    () => {
        #[inline]
        pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
            mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
        }

        pub fn wait_while<'a, T>(
            signal: &Condvar,
            guard: MutexGuard<'a, T>,
            condition: impl FnMut(&mut T) -> bool,
        ) -> MutexGuard<'a, T> {
            signal.wait_while(guard, condition).unwrap_or_else(std::sync::PoisonError::into_inner)
        }
    };
}

use std::sync::{Condvar, Mutex, MutexGuard};

locking!();

/// For the code that hands memory between threads. These are the standard library's, except in this
/// crate's unit tests, where the model checker schedules them.
pub mod modelled {
    #[cfg(test)]
    use shuttle as provider;
    #[cfg(not(test))]
    use std as provider;

    pub use provider::sync::{Condvar, Mutex, MutexGuard, RwLock, atomic};
    pub use provider::{thread, thread_local};

    locking!();

    /// As `wait_while`, for at most `time`. The model checker has no clock, so there the
    /// time is up at once.
    pub fn wait_briefly_while<'a, T>(
        signal: &Condvar,
        guard: MutexGuard<'a, T>,
        time: std::time::Duration,
        condition: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        if cfg!(test) {
            return guard;
        }
        let waited = signal.wait_timeout_while(guard, time, condition);
        waited.unwrap_or_else(std::sync::PoisonError::into_inner).0
    }

    /// Runs a plain unit test where this module's locks and thread-locals work.
    #[cfg(test)]
    pub fn in_model(test: impl Fn() + Send + Sync + 'static) {
        let mut config = shuttle::Config::new();
        config.stack_size = 1 << 20;
        config.max_steps = shuttle::MaxSteps::None;
        config.silence_warnings = true;
        let once = shuttle::scheduler::RandomScheduler::new_from_seed(1, 1);
        shuttle::Runner::new(once, config).run(test);
    }
}
