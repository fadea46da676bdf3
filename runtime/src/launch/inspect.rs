//! Tells what a launch would use, without making it.

use std::cell::RefCell;
use std::sync::PoisonError;

use crate::backend::{KernelCall, Resources};
use crate::queue::{Mode, Sealed, Target};
use crate::{Device, Error, Queue, Result, Stream};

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

/// The [`Queue`] that [`Device::inspect`] passes. It runs nothing.
#[derive(Debug)]
pub struct Inspector {
    stream: Stream,
    last: RefCell<Option<KernelInfo>>,
}

impl Sealed for Inspector {
    fn target(&self) -> Target<'_> {
        Target { stream: &self.stream, mode: Mode::Inspect(self), token: None }
    }
}

impl Queue<'_> for Inspector {}

/// Each text is made once, and kept for good.
fn lasting_module(call: &KernelCall) -> &'static str {
    let mut known = call.kernel.inspected.lock().unwrap_or_else(PoisonError::into_inner);
    known.iter().find(|(variant, _)| *variant == call.variant).map(|it| it.1).unwrap_or_else(|| {
        let text = call.kernel.module(call.variant).unwrap_or_default().leak();
        known.push((call.variant, text));
        text
    })
}

impl Inspector {
    pub(super) fn note(&self, call: &KernelCall, resources: &Resources) -> Result<()> {
        let (device, spec, size) =
            (self.device(), &call.kernel.spec, call.threads.iter().product::<u32>());
        let resident = if device.is_gpu() {
            device.backend().resident_blocks(call.kernel, call.variant, size, call.shared_bytes)?
                / device.info().multiprocessors
        } else {
            0
        };
        self.last.replace(Some(KernelInfo {
            name: spec.name,
            ptx: lasting_module(call),
            registers: resources.registers,
            local_bytes: resources.local_bytes,
            shared_bytes: call.shared_bytes + resources.own_shared_bytes,
            blocks: call.blocks,
            threads: call.threads,
            blocks_per_multiprocessor: resident,
            occupancy: f64::from(resident * size.next_multiple_of(32))
                / f64::from(device.info().threads_per_multiprocessor),
        }));
        Ok(())
    }
}

impl Device {
    /// Describes the last launch that `launch` makes on the queue that it is given. Nothing runs.
    ///
    /// ```
    /// # use warplend::prelude::*;
    /// #[kernel]
    /// fn clear(t: Thread, y: Disjoint<f32>) {
    ///     y.each(t).for_each(|(_, y)| *y = 0.0);
    /// }
    ///
    /// let info = Device::auto()?.inspect(|q| clear(q, 1000, &mut [0.0; 0]).map(drop))?;
    /// assert!(info.ptx.contains("st.global") && info.local_bytes == 0);
    /// # Ok::<(), warplend::Error>(())
    /// ```
    pub fn inspect(&self, launch: impl FnOnce(&Inspector) -> Result<()>) -> Result<KernelInfo> {
        let inspector = Inspector { stream: self.stream()?, last: RefCell::default() };
        launch(&inspector)?;
        inspector.last.take().ok_or_else(|| Error::invalid("there is nothing to inspect; launch a kernel, with at least one thread, on the queue that `inspect` passes"))
    }
}
