//! Counts of what a device has done.

/// What a device has done since it was opened, and the memory that it holds now.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Kernel launches and graph replays.
    pub launches: u64,
    /// How often a host thread has waited for the device.
    pub host_waits: u64,
    /// How often a stream has been made to wait for another.
    pub stream_waits: u64,
    /// How often a pool has had to ask the driver for memory.
    pub driver_allocations: u64,
    /// Copies that found no pinned memory for staging, and blocked instead.
    pub unstaged_copies: u64,
    /// Device memory, with the idle part.
    pub device_bytes: usize,
    /// Device memory that is kept for reuse.
    pub idle_device_bytes: usize,
    /// Pinned memory, with the idle part.
    pub pinned_bytes: usize,
    /// Pinned memory that is kept for reuse.
    pub idle_pinned_bytes: usize,
    /// The most that `pinned_bytes` has been.
    pub peak_pinned_bytes: usize,
}
