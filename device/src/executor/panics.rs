//! Turns a kernel's panic into a value. Only a panic hook learns the place, so there is one.

use std::cell::{Cell, RefCell};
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
    if cfg!(panic = "abort") || std::thread::panicking() {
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
        Panic {
            file,
            line,
            column,
            message: text.unwrap_or("Box<dyn Any>").to_owned(),
            ..Panic::default()
        }
    })
}
