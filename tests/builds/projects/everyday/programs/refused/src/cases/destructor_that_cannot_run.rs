//! It must not be left out.
//!
//! Chain: fill, value, drop

struct Lock(u32);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file("lock"); // The culprit of destructor_that_cannot_run.
    }
}

fn value(i: u32) -> u64 {
    Lock(i).0.into()
}
