//! A GPU, or the CPU in its place.

mod open;
mod stats;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::backend::{Backend, DeviceInfo, Holding, Space, host_memory_bytes};
use crate::error::Result;
use crate::order::{Counts, Order};
use crate::pool::Pool;
use crate::trace::Trace;

pub use stats::Stats;

/// A place where kernels run and buffers live: a GPU, or the CPU in its place.
///
/// A GPU is a second processor with memory of its own. Your program, the *host*, copies data into
/// that memory, asks for kernels to be run on it, and copies the results back. It makes these
/// requests through a [`Stream`](crate::Stream), so most programs start with
/// `Device::auto()?.stream()?`. The CPU runs the same kernels, so such a program also works on a
/// machine with no GPU.
///
/// Clones are the same device, and so are the results of opening it twice. A buffer belongs to the
/// device that made it.
///
/// # Examples
/// ```
/// use warplend::prelude::*;
///
/// let device = Device::auto()?;
/// println!("running on the {device}");
/// let stream = device.stream()?;
/// let buffer = stream.buffer_from(&[1, 2, 3])?;
/// assert_eq!(buffer.device(), &Device::auto()?);
/// assert_eq!(buffer.to_vec()?, [1, 2, 3]);
/// # Ok::<(), warplend::Error>(())
/// ```
///
/// # Cost
/// Opening a GPU for the first time starts its driver, which is slow. Opening it again, or cloning
/// it, only counts a reference. A device keeps the memory of dropped buffers for reuse, until it
/// needs the room or [`trim`](Self::trim) is called. It stays open until the process ends, unless
/// it is [`separate`](Self::separate).
///
/// # Errors
/// Any call that uses a device can fail with a *device error*, of one of these
/// [kinds](crate::ErrorKind):
///
/// - `Fault` if the GPU has faulted, as after a bad access by an `unsafe` kernel. It is permanent.
/// - `OutOfMemory` or `Unsupported` if the driver lacks the memory for a request, or a feature.
/// - `Driver` if the driver fails in another way, or the system refuses to start a thread.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    order: Arc<Order>,
    /// The pool of each `Space`, which is its index.
    pools: [Pool; 2],
    unstaged_copies: AtomicU64,
    is_gpu: bool,
}

impl Device {
    pub(crate) fn new(backend: Box<dyn Backend>) -> Result<Self> {
        let trace = Trace::start(&*backend)?;
        let order = Arc::new(Order::new(backend, trace));
        let info = order.backend().info();
        let pools = [
            Pool::new(&order, Space::Device, info.memory_bytes),
            Pool::new(&order, Space::Pinned, host_memory_bytes() / 4),
        ];
        let is_gpu = info.ordinal.is_some();
        Ok(Self(Arc::new(Shared { order, pools, unstaged_copies: 0.into(), is_gpu })))
    }

    #[inline]
    pub(crate) fn order(&self) -> &Arc<Order> {
        &self.0.order
    }

    #[inline]
    pub(crate) fn pool(&self, space: Space) -> &Pool {
        &self.0.pools[space as usize]
    }

    #[inline]
    pub(crate) fn backend(&self) -> &Holding {
        self.order().backend()
    }

    pub(crate) fn count_unstaged_copy(&self) {
        self.0.unstaged_copies.fetch_add(1, Relaxed);
    }

    /// The same hardware as a device of its own, with its own memory pools, limits and statistics.
    ///
    /// Dropping the last of its clones, streams and buffers waits for its work.
    ///
    /// # Errors
    /// A [device error](Device#errors), if the driver cannot make the streams that a new device
    /// needs.
    pub fn separate(&self) -> Result<Self> {
        Self::new(self.backend().another()?)
    }

    /// Such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// False for the CPU.
    #[inline]
    pub fn is_gpu(&self) -> bool {
        self.0.is_gpu
    }

    /// What the hardware has.
    pub fn info(&self) -> &DeviceInfo {
        self.backend().info()
    }

    /// Counts of what the device has done, and of the memory that it holds.
    pub fn stats(&self) -> Stats {
        let Counts { launches, host_waits, stream_waits } = self.order().counts();
        let [device, pinned] = self.0.pools.each_ref().map(Pool::usage);
        Stats {
            launches,
            host_waits,
            stream_waits,
            driver_allocations: device.driver_allocations + pinned.driver_allocations,
            unstaged_copies: self.0.unstaged_copies.load(Relaxed),
            device_bytes: device.held,
            idle_device_bytes: device.idle,
            pinned_bytes: pinned.held,
            idle_pinned_bytes: pinned.idle,
            peak_pinned_bytes: pinned.peak,
        }
    }

    /// Whether the hardware has faulted, after which every call fails.
    pub fn is_faulted(&self) -> bool {
        self.order().fault().is_some()
    }

    /// Gives idle device and pinned memory back to the system. The driver may wait for the GPU.
    pub fn trim(&self) {
        self.0.pools.iter().for_each(|pool| _ = pool.trim());
    }

    /// Caps the device memory that new allocations may bring the total to. It starts as all of it.
    pub fn set_memory_limit(&self, bytes: usize) {
        self.pool(Space::Device).set_limit(bytes);
    }

    /// Caps pinned memory, staging included. It starts as a quarter of the host's memory.
    pub fn set_pinned_limit(&self, bytes: usize) {
        self.pool(Space::Pinned).set_limit(bytes);
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
