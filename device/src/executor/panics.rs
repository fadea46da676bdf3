//! Turns a kernel's panic into a value. Only a panic hook learns the place, so there is one.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::abi::Panic;

thread_local! {
    static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<Option<(String, u32, u32)>> = const { RefCell::new(None) };
}

/// Other panics go on to the hook that was there before.
pub(super) fn install_hook() {
    static ONCE: Once = Once::new();
    // Under `abort` the usual message is the only one that the user will get.
    if cfg!(panic = "abort") {
        return;
    }
    ONCE.call_once(|| {
        let outer = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(place) if IN_KERNEL.get() => {
                PLACE.set(Some((place.file().to_owned(), place.line(), place.column())))
            }
            _ => outer(info),
        }));
    });
}

#[inline]
pub(super) fn catch<R>(kernel: impl FnOnce() -> R) -> Result<R, Panic> {
    let outer = IN_KERNEL.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(kernel));
    IN_KERNEL.set(outer);
    outcome.map_err(|payload| {
        let (file, line, column) =
            PLACE.take().unwrap_or(("<hidden by a panic hook>".to_owned(), 0, 0));
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("Box<dyn Any>").to_owned();
        // A payload's destructor may panic in turn. That second payload is not dropped.
        std::mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(payload))));
        Panic { file, line, column, message, ..Panic::default() }
    })
}

/// Ends the process, for a thread of a kernel that can neither go on nor be unwound.
#[cold]
pub(super) fn abort(cause: impl Display) -> ! {
    // `eprintln!` could panic, and a test harness would hold its text back.
    let _ = writeln!(std::io::stderr(), "warplend: {cause}\naborting");
    std::process::abort()
}
