//! The gate that every queueing call passes.
//!
//! A library may hold work back, to merge it with what follows. The gate releases that work, which
//! keeps it in program order.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{Channel, Mode, Target};
use crate::device::Device;
use crate::error::Result;
use crate::memory::Allocation;
use crate::order::Order;

thread_local! {
    static ARMED: Cell<Option<NonNull<Hold<'static>>>> = const { Cell::new(None) };
}

/// A queue that has not passed the gate. It offers only what does not depend on held work.
#[derive(Clone, Copy)]
pub struct Route<'a>(Target<'a>);

impl<'a> Route<'a> {
    #[inline]
    pub fn new(channel: &'a Channel, mode: Mode<'a>) -> Self {
        Self(Target { channel, mode, token: None })
    }

    /// The flag at `token` cancels its launches.
    pub fn cancelled_by(self, token: &'a Arc<Allocation>) -> Self {
        Self(Target { token: Some(token), ..self.0 })
    }

    #[inline]
    pub fn device(self) -> &'a Device {
        self.0.device()
    }

    pub fn is_recording(self) -> bool {
        matches!(self.0.mode, Mode::Record(_))
    }

    #[track_caller]
    pub fn allocate(self, bytes: usize) -> Result<Arc<Allocation>> {
        self.0.allocate(bytes)
    }

    #[inline]
    pub fn enter(self) -> Target<'a> {
        release();
        self.0
    }
}

impl Device {
    /// The gate, for a call on all streams at once.
    pub(crate) fn enter(&self) -> &Order {
        release();
        self.order()
    }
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
fn release() {
    if let Some(hold) = ARMED.take() {
        // SAFETY: a `Hold` exists only in the frame of `scope`, where it is neither moved nor
        // leaked; it is not `Sync`, so it was armed on this thread; and its drop disarms it.
        (unsafe { hold.as_ref() }.release)();
    }
}
