//! Facts about a device.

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

/// The machine's memory, where the system tells it.
pub fn host_memory_bytes() -> usize {
    let total = |text: String| {
        text.lines().find_map(|line| {
            line.strip_prefix("MemTotal:")?.trim().strip_suffix(" kB")?.parse::<usize>().ok()
        })
    };
    std::fs::read_to_string("/proc/meminfo").ok().and_then(total).map_or(64 << 30, |kib| kib << 10)
}
