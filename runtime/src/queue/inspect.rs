//! Tells what a launch would use, without making it.

use std::fmt;

use super::Queue;
use crate::backend::{KernelCall, Resources, StreamKind};
use crate::device::Device;
use crate::dispatch::{Channel, Inspection, Mode, Route, Sealed};
use crate::error::{Error, Result};

/// What a kernel uses on a device, in a particular launch. On the CPU, the counts are zero.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    /// Such as `scale<f32>`.
    pub name: &'static str,
    /// The PTX that such a launch runs on a GPU.
    pub ptx: &'static str,
    /// The registers of each thread.
    pub registers: u32,
    /// Each thread's spills and stack.
    pub local_bytes: usize,
    /// The shared memory of each block.
    pub shared_bytes: usize,
    /// The shape of the grid.
    pub blocks: [u32; 3],
    /// The shape of a block.
    pub threads: [u32; 3],
    /// How many blocks run at once on one multiprocessor.
    pub blocks_per_multiprocessor: u32,
    /// Their share of the threads that a multiprocessor can hold, from 0 to 1.
    pub occupancy: f64,
}

/// The [`Queue`] that [`Device::inspect`] and [`Device::preload`] pass. It runs no launch.
///
/// Launch a kernel on it as you would on a stream. The launch is checked and its code is loaded,
/// but its arguments are neither read nor written. Use it to see the shape and the resources of a
/// launch while you tune a kernel, or to load kernels when a program starts.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// #[kernel]
/// fn clear(t: Thread, y: Disjoint<f32>) {
///     y.each(t).for_each(|(_, y)| *y = 0.0);
/// }
///
/// let device = Device::auto()?;
/// let mut y = vec![1.0; 1000];
/// device.preload(|q| clear(q, 1, &mut y).map(drop))?;
///
/// let info = device.inspect(|q| clear(q, y.len(), &mut y).map(drop))?;
/// assert!(info.blocks[0] * info.threads[0] >= 1000);
/// assert!(info.ptx.contains("st.global"));
/// assert_eq!(y[0], 1.0); // Nothing has run.
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// To load a kernel for the first time, a GPU's driver compiles it and waits until the GPU is idle.
/// Fills and copies on the device are skipped, but allocations and reads are real.
pub struct Inspector {
    channel: Channel,
    last: Inspection,
}

impl Sealed<'_> for Inspector {
    fn route(&self) -> Route<'_> {
        Route::new(&self.channel, Mode::Inspect(&self.last))
    }
}

impl Queue<'_> for Inspector {}

impl Inspector {
    /// Gives the last launch of `launch`.
    fn run(device: &Device, launch: impl FnOnce(&Self) -> Result<()>) -> Result<Inspection> {
        let channel = Channel::new(device, StreamKind::Normal)?;
        let inspector = Self { channel, last: Inspection::default() };
        launch(&inspector)?;
        inspector.route().enter();
        Ok(inspector.last)
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "inspector on {}", self.device())
    }
}

impl KernelInfo {
    fn of(device: &Device, call: &KernelCall, resources: &Resources) -> Result<Self> {
        let spec = &call.kernel.spec;
        let size = call.threads.iter().product::<u32>();
        let resident = if device.is_gpu() {
            device.backend().resident_blocks(
                call.kernel,
                call.variant,
                call.threads,
                call.shared_bytes,
            )? / device.info().multiprocessors
        } else {
            0
        };
        Ok(Self {
            name: spec.name,
            ptx: call.kernel.lasting_module(call.variant),
            registers: resources.registers,
            local_bytes: resources.local_bytes,
            shared_bytes: call.shared_bytes + resources.own_shared_bytes,
            blocks: call.blocks,
            threads: call.threads,
            blocks_per_multiprocessor: resident,
            occupancy: f64::from(resident * size.next_multiple_of(32))
                / f64::from(device.info().threads_per_multiprocessor),
        })
    }
}

impl Device {
    /// Describes the last launch that `launch` makes on the [`Inspector`] that it is given. Nothing
    /// runs.
    ///
    /// # Errors
    /// The error of `launch`, whose [launches are checked](crate::Launch#errors) as usual.
    /// Otherwise `InvalidInput` if it has launched no kernel with at least one thread, or a [device
    /// error](Device#errors).
    pub fn inspect(&self, launch: impl FnOnce(&Inspector) -> Result<()>) -> Result<KernelInfo> {
        let (call, resources) = Inspector::run(self, launch)?.take().ok_or_else(|| {
            Error::invalid(
                "there is nothing to inspect; launch a kernel, with at least one thread, on the \
                 queue that `inspect` passes",
            )
        })?;
        KernelInfo::of(self, &call, &resources)
    }

    /// Loads the kernels and expressions that `launch` queues, for every shape. Nothing runs.
    ///
    /// The driver loads code only once the whole GPU is idle, and holds up all threads until then.
    /// So a program with long kernels, or with many threads, calls this when it starts. The sizes
    /// of the launches do not matter, but the values of a kernel's `constants` do. [`Inspector`]
    /// has an example.
    ///
    /// It also loads the other variants of every kernel that the process has used on this GPU, and
    /// the driver compiles each that it has not cached.
    ///
    /// # Errors
    /// The error of `launch`, whose [launches are checked](crate::Launch#errors) as usual, or a
    /// [device error](Device#errors) if the driver cannot load the code.
    pub fn preload(&self, launch: impl FnOnce(&Inspector) -> Result<()>) -> Result<()> {
        Inspector::run(self, launch)?;
        self.order().checked(self.backend().load_all_variants())
    }
}
