//! What this process uses: heap, resident memory and threads.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

pub const MIB: usize = 1 << 20;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

static LIVE_ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_ALLOCATIONS.fetch_add(1, Relaxed);
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_ALLOCATIONS.fetch_sub(1, Relaxed);
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// All that it has ever made.
pub fn allocations_of_this_thread() -> usize {
    ALLOCATIONS.get()
}

pub fn live_allocations() -> usize {
    LIVE_ALLOCATIONS.load(Relaxed)
}

pub fn heap_bytes() -> usize {
    LIVE_BYTES.load(Relaxed)
}

fn status(key: &str) -> usize {
    let text = std::fs::read_to_string("/proc/self/status").unwrap();
    let rest = text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn resident_bytes() -> usize {
    status("VmRSS:") << 10
}

pub fn threads() -> usize {
    status("Threads:")
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// How many threads a warm runtime may add for good: its pools need not have been full before.
pub fn spare_threads() -> usize {
    cores() + 4
}

/// Checks that `measure` comes down to `most`. Other threads may need a while to let go.
#[track_caller]
pub fn expect_to_settle(what: &str, most: usize, measure: impl Fn() -> usize) {
    for _ in 0..1500 {
        if measure() <= most {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("{what}: {} are left, where at most {most} should be", measure());
}
