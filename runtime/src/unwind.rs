//! Stops panics at the edges of the runtime, where unwinding would skip a wait or end a thread.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

pub type Payload = Box<dyn Any + Send>;

/// Runs `body`, and gives the message of its panic. This itself never unwinds.
pub fn contain<R>(body: impl FnOnce() -> R) -> Result<R, String> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("with no message").to_owned();
        discard(payload);
        message
    })
}

/// A payload's `Drop` is the user's code, and may panic with another such payload.
pub fn discard(payload: Payload) {
    if let Err(next) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(next);
    }
}
