//! A GPU, or the CPU in its place.

mod info;
mod open;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::backend::{Backend, Space};
use crate::order::{LaneKind, Locked, State, Wait};
use crate::sync::modelled::{Mutex, lock};
use crate::trace::Trace;
use crate::{Priority, Result, Stream};

pub use info::{DeviceInfo, Stats};

/// A place where kernels run and buffers live.
///
/// Clones are the same device, and so are the results of opening it twice.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    backend: Box<dyn Backend>,
    state: Mutex<State>,
    is_gpu: bool,
}

impl Device {
    pub(crate) fn new(backend: Box<dyn Backend>) -> Result<Self> {
        let mut state = State::default();
        state.trace = Trace::start(&*backend)?;
        state.pools[Space::Device as usize].limit = backend.info().memory_bytes;
        state.pools[Space::Pinned as usize].limit = crate::backend::cpu::host_memory_bytes() / 4;
        Ok(Self(Arc::new(Shared {
            is_gpu: backend.info().ordinal.is_some(),
            backend,
            state: Mutex::new(state),
        })))
    }

    #[inline]
    pub(crate) fn lock(&self) -> Locked<'_> {
        Locked::new(lock(&self.0.state), &*self.0.backend)
    }

    #[inline]
    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    pub(crate) fn backend_as<B: Backend>(&self) -> Option<&B> {
        (self.backend() as &dyn Any).downcast_ref()
    }

    /// The same hardware as a device of its own, with its own memory pools, limits and statistics.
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
        let state = self.lock();
        let [device, pinned] = &state.pools;
        Stats {
            device_bytes: device.held,
            idle_device_bytes: device.idle_bytes,
            pinned_bytes: pinned.held,
            idle_pinned_bytes: pinned.idle_bytes,
            peak_pinned_bytes: pinned.peak,
            ..state.stats
        }
    }

    /// Whether the hardware has faulted, after which every call fails.
    pub fn is_faulted(&self) -> bool {
        self.lock().fault.is_some()
    }

    /// A new stream. Streams are pooled, so this is cheap.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(Priority::Normal)
    }

    /// A new stream with a priority, which the CPU ignores.
    pub fn stream_with_priority(&self, priority: Priority) -> Result<Stream> {
        Stream::new(self, LaneKind::Own(priority))
    }

    /// Waits for the work of all streams, dropped ones too, and gives the first error that nobody
    /// has seen.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        crate::expr::held::release();
        let state = self.lock();
        let ends: Vec<_> = (0..state.lanes.len()).map(|lane| state.end_of(lane)).collect();
        drop(state);
        for &end in &ends {
            self.wait_for(end, Wait::Device)?;
        }
        let mut state = self.lock();
        state.check_fault()?;
        let failures = &mut state.failures;
        let orphan = failures.report_orphan();
        orphan.or_else(|| ends.iter().find_map(|&end| failures.report_any(end))).map_or(Ok(()), Err)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let (backend, mut state) = (&*self.backend, lock(&self.state));
        let own = state.lanes.iter().filter(|lane| lane.retired < lane.last);
        // After a fault, nothing tells what is still in use.
        if own.map(|lane| backend.wait_for_stream(lane.raw)).any(|waited| waited.is_err()) {
            return std::mem::forget(std::mem::take(&mut *state));
        }
        let state = &mut *state;
        // SAFETY: all work has ended, and nothing else holds the device.
        unsafe {
            for (space, pool) in [Space::Device, Space::Pinned].into_iter().zip(&mut state.pools) {
                pool.take_idle(|_| true)
                    .into_iter()
                    .for_each(|block| backend.free(space, block.address, block.bytes));
            }
            let recorded = state.lanes.iter().flat_map(|lane| &lane.events).map(|(_, event)| event);
            state
                .spare_events
                .iter()
                .chain(recorded)
                .for_each(|event| backend.destroy_event(**event));
        }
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
