//! Facts and counts about a device.

/// What a device's hardware has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// A GPU's number.
    pub ordinal: Option<usize>,
    /// `(9, 0)` for `sm_90`.
    pub compute_capability: Option<(u32, u32)>,
    /// The newest CUDA version that a GPU's driver supports.
    pub driver_version: Option<(u32, u32)>,
    /// For the CPU, its threads.
    pub multiprocessors: u32,
    /// How many threads each of them can hold.
    pub threads_per_multiprocessor: u32,
    /// The most shared memory that a block can have.
    pub max_shared_bytes: usize,
    /// The size of its memory.
    pub memory_bytes: usize,
}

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
