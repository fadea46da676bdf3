//! Guarded stacks for fibers, kept for reuse.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

#[cfg(windows)]
use corosensei::stack::StackTebFields;
use corosensei::stack::{DefaultStack, Stack, StackPointer};

/// Unoptimised frames are large. Pages that are never touched cost nothing.
const USUAL_BYTES: usize = 512 << 10;
/// How much larger than the GPU's a frame may be.
const FRAME_FACTOR: usize = 32;
/// Each stack takes two memory mappings, of which Linux allows a process about 65,000.
const MOST_STACKS: usize = 16 << 10;

struct Pool {
    idle: Vec<DefaultStack>,
    reserved: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), reserved: 0 });
static RETURNED: Condvar = Condvar::new();

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A stack that starts a little below its top.
///
/// All tops are aligned to a page, so the frames of a block's threads would otherwise compete for
/// the same few sets of the cache.
pub struct Staggered {
    stack: DefaultStack,
    base: StackPointer,
}

impl Staggered {
    /// # Safety
    /// The stack has at least 8 KiB.
    pub unsafe fn new(stack: DefaultStack, seat: usize) -> Self {
        // An odd number of cache lines reaches every set.
        const STRIDE: usize = 7 * 64;
        let base = StackPointer::new(stack.base().get() - seat * STRIDE % 4096);
        Self { base: base.unwrap_or(stack.base()), stack }
    }

    pub(super) fn into_inner(self) -> DefaultStack {
        self.stack
    }
}

// SAFETY: it is the same guarded stack, less an aligned part of 4 KiB, so the 4 KiB needed remain.
unsafe impl Stack for Staggered {
    #[inline(always)]
    fn base(&self) -> StackPointer {
        self.base
    }

    fn limit(&self) -> StackPointer {
        self.stack.limit()
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> StackTebFields {
        self.stack.teb_fields()
    }

    #[cfg(windows)]
    fn update_teb_fields(&mut self, stack_limit: usize, guaranteed_stack_bytes: usize) {
        self.stack.update_teb_fields(stack_limit, guaranteed_stack_bytes);
    }
}

/// The stacks of one worker.
pub(super) struct Stacks {
    bytes: usize,
    /// The only stack that a kernel needs if its threads never wait.
    first: Option<DefaultStack>,
    idle: Vec<DefaultStack>,
    reserved: usize,
}

impl Stacks {
    pub fn new(gpu_stack_bytes: usize) -> Self {
        Self {
            bytes: USUAL_BYTES + gpu_stack_bytes * FRAME_FACTOR,
            first: None,
            idle: Vec::new(),
            reserved: 0,
        }
    }

    /// Waits until `count` stacks can be had without passing the process's limit.
    pub fn reserve(&mut self, count: usize) {
        if self.reserved > 0 {
            return;
        }
        let is_full = |pool: &mut Pool| pool.reserved > 0 && pool.reserved + count > MOST_STACKS;
        let mut pool = RETURNED.wait_while(pool(), is_full).unwrap_or_else(PoisonError::into_inner);
        (pool.reserved, self.reserved) = (pool.reserved + count, count);
        if self.bytes == USUAL_BYTES {
            let rest = pool.idle.len().saturating_sub(count);
            self.idle.extend(pool.idle.drain(rest..));
        }
    }

    pub fn take(&mut self) -> Result<DefaultStack, String> {
        let pooled = || if self.bytes == USUAL_BYTES { pool().idle.pop() } else { None };
        self.first.take().or_else(|| self.idle.pop()).or_else(pooled).map_or_else(|| DefaultStack::new(self.bytes), Ok).map_err(|error| {
            format!("cannot map a stack of {} bytes for a thread ({error}); use smaller blocks or a smaller `stack`", self.bytes)
        })
    }

    pub fn give(&mut self, stack: DefaultStack) {
        self.idle.extend(self.first.replace(stack));
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        let mut pool = pool();
        if self.bytes == USUAL_BYTES {
            pool.idle.extend(self.idle.drain(..).chain(self.first.take()));
        }
        if self.reserved > 0 {
            pool.reserved -= self.reserved;
            RETURNED.notify_all();
        }
    }
}
