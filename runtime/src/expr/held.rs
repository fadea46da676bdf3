//! Work that a library holds back, to merge it with what follows, and yet keeps in program order.

use std::cell::Cell;
use std::ptr::NonNull;

thread_local! {
    static ARMED: Cell<Option<NonNull<Hold<'static>>>> = const { Cell::new(None) };
}

/// Lets a library put off queueing its work. See [`Hold::scope`].
pub struct Hold<'a> {
    release: &'a dyn Fn(),
}

impl Hold<'_> {
    /// Runs `body`. After each [`arm`](Self::arm), `release` is called once: as soon as this
    /// thread queues other work, reads a result or waits, or else when `body` ends.
    pub fn scope<R>(release: &dyn Fn(), body: impl FnOnce(&Hold<'_>) -> R) -> R {
        body(&Hold { release })
    }

    /// Says that there is work to release. What another `Hold` has put off is released first.
    pub fn arm(&self) {
        while ARMED.get().is_some_and(|armed| armed != self.erased()) {
            release();
        }
        ARMED.set(Some(self.erased()));
    }

    fn erased(&self) -> NonNull<Hold<'static>> {
        NonNull::from(self).cast()
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        if ARMED.get() == Some(self.erased()) {
            ARMED.set(None);
            (self.release)();
        }
    }
}

/// Queues what this thread holds back. No lock of the runtime may be held.
#[inline]
pub(crate) fn release() {
    if let Some(hold) = ARMED.take() {
        // SAFETY: a `Hold` exists only in the frame of `scope`, where it is neither moved nor
        // leaked; it is not `Sync`, so it was armed on this thread; and its drop disarms it.
        (unsafe { hold.as_ref() }.release)();
    }
}
