//! Catches a panic of host code together with its place.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

#[derive(Debug)]
pub struct Panic {
    pub message: String,
    pub file: String,
    pub line: u32,
}

thread_local! {
    static LAST: RefCell<Option<Panic>> = const { RefCell::new(None) };
}

/// Must come before the first launch, which adds a hook of warplend's.
pub fn record() {
    panic::set_hook(Box::new(|info| {
        LAST.set(info.location().map(|place| Panic {
            message: info.payload_as_str().unwrap_or_default().to_owned(),
            file: place.file().to_owned(),
            line: place.line(),
        }));
    }));
}

pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| LAST.take().expect("the hook has recorded the panic"))
}
