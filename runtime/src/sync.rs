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

    /// Sleeps between two polls. A model has no clock, and must let the other threads go on.
    pub fn pause(time: std::time::Duration) {
        if cfg!(test) { thread::yield_now() } else { thread::sleep(time) }
    }
}
