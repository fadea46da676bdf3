//! What all threads of a launch do together.

use crate::Thread;

pub(crate) const LEFT_EARLY: &str =
    "a thread ended while others wait in `sync_grid`, which every thread of the launch must reach";

impl Thread<'_> {
    /// Waits for every thread of the launch, and shows each one's writes to the others.
    ///
    /// # Panics
    /// Unless the kernel is `#[kernel(cooperative)]`, and if any thread ends without arriving.
    #[inline(always)]
    #[track_caller]
    pub fn sync_grid(self) {
        assert!(self.context.is_cooperative(), "`sync_grid` needs `#[kernel(cooperative)]`");
        self.context.sync_grid();
    }
}
