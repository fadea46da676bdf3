//! The state and the report that each launch in flight has to itself.
//!
//! A report is in host memory, so learning that a launch went well costs no call to the driver.

use std::mem::offset_of;
use std::sync::Arc;

use warplend_device::abi::{LaunchState, Report};

use super::Cuda;
use crate::backend::{
    Address, Backend, Program, RawStream, Refusal, Space, Step, Ticket, cancelled_error,
    panic_error,
};
use crate::launch::Kernel;
use crate::{Error, ErrorKind, Result};

const PAGE: usize = 1024;
const STATE: usize = size_of::<LaunchState>();

pub enum Origin {
    Kernel(&'static Kernel),
    Program(Arc<Program>),
}

struct Slot {
    state: Address,
    report: Address,
    origin: Option<Origin>,
    /// A failure has left the state unfit for the next launch.
    is_dirty: bool,
}

#[derive(Default)]
pub struct Slots {
    all: Vec<Slot>,
    free: Vec<usize>,
}

/// The device's lock guards them. A second lock would cost every launch four more atomics.
#[derive(Default)]
pub struct Guarded(pub std::cell::UnsafeCell<Slots>);

// SAFETY: they are used only by the back end's methods that are promised that lock.
unsafe impl Sync for Guarded {}

/// The kernels of a graph, in the order of their tags.
pub fn kernels_of(steps: &[Step]) -> Vec<&'static Kernel> {
    let within = |step: &Step| match step {
        Step::Launch(call) => vec![call.kernel],
        Step::While { body, .. } => kernels_of(body),
        _ => Vec::new(),
    };
    steps.iter().flat_map(within).collect()
}

fn reported_panic(origin: Option<Origin>, report: &Report) -> Error {
    let kernel = origin.and_then(|origin| match origin {
        Origin::Kernel(kernel) => Some(kernel),
        Origin::Program(program) => kernels_of(&program.steps).get(report.tag as usize).copied(),
    });
    let panic = report.panic(kernel.and_then(|kernel| kernel.spec.ptx).unwrap_or_default());
    // A report that names no kernel is still a failure.
    panic_error(kernel.map_or("?", |kernel| kernel.spec.name), &panic)
}

impl Slots {
    fn grow(&mut self, cuda: &Cuda) -> Result<()> {
        let allocate = |space, size: usize| {
            cuda.allocate(space, PAGE * size)?.ok_or_else(|| {
                Error::new(
                    ErrorKind::OutOfMemory,
                    "there is no memory left to track more launches; wait for some, or free memory",
                )
            })
        };
        let (states, reports) =
            (allocate(Space::Device, STATE)?, allocate(Space::Pinned, size_of::<Report>())?);
        let slot = |index| Slot {
            state: states + index * STATE,
            report: reports + index * size_of::<Report>(),
            origin: None,
            is_dirty: false,
        };
        // SAFETY: the memory is new. The reports' own memory stages the states, and is zeroed after.
        unsafe {
            let staged = reports as *mut u8;
            staged.write_bytes(0, PAGE * STATE);
            for index in 0..PAGE {
                staged
                    .add(index * STATE + offset_of!(LaunchState, report))
                    .cast::<usize>()
                    .write(slot(index).report);
            }
            cuda!(cuMemcpyAsync(
                states as _,
                reports as _,
                PAGE * STATE,
                cuda.private_stream.cuda()
            ))?;
            cuda.wait_for_stream(cuda.private_stream)?;
            staged.write_bytes(0, PAGE * size_of::<Report>());
        }
        self.free.extend((self.all.len()..self.all.len() + PAGE).rev());
        self.all.extend((0..PAGE).map(slot));
        Ok(())
    }

    pub fn collect(&mut self, Ticket(index): Ticket) -> Option<Error> {
        let slot = &mut self.all[index];
        let origin = slot.origin.take();
        self.free.push(index);
        // SAFETY: the launch has ended, so the report is ours alone.
        let report = unsafe { &mut *(slot.report as *mut Report) };
        let error = match (*report.status.get_mut(), report.interrupted) {
            (0, 0) => return None,
            (Report::PANICKED, _) => reported_panic(origin, report),
            (status, _) => cancelled_error(status != Report::SKIPPED),
        };
        // SAFETY: zeros make a report.
        (*report, slot.is_dirty) = (unsafe { std::mem::zeroed() }, true);
        Some(error)
    }

    pub fn free(self, cuda: &Cuda) {
        for first in self.all.iter().step_by(PAGE) {
            // SAFETY: each page was allocated at its first slot, and the device's work has ended.
            unsafe {
                cuda.free(Space::Device, first.state, 0);
                cuda.free(Space::Pinned, first.report, 0);
            }
        }
    }
}

impl Cuda {
    /// Lets `launch` queue work with the address of a clean state.
    ///
    /// # Safety
    /// The caller holds the device's lock.
    #[inline]
    pub(super) unsafe fn with_slot(
        &self,
        stream: RawStream,
        origin: Origin,
        launch: impl FnOnce(Address) -> Result<(), Refusal>,
    ) -> Result<Option<Ticket>, Refusal> {
        // SAFETY: the caller holds the lock, and `launch` takes no slot.
        let slots = unsafe { &mut *self.slots.0.get() };
        if slots.free.is_empty() {
            slots.grow(self)?;
        }
        let index = slots.free[slots.free.len() - 1];
        let slot = &mut slots.all[index];
        let cleaned = if slot.is_dirty {
            // SAFETY: the state is ours.
            self.enter().and_then(|()| unsafe { self.reset(stream, slot.state) })
        } else {
            Ok(())
        };
        // After an error, what was queued may still use the slot, and leave it in any state.
        let launched = cleaned.map_err(Refusal::from).and_then(|()| launch(slot.state));
        (slot.origin, slot.is_dirty) = (Some(origin), launched.is_err());
        slots.free.pop();
        let ticket = Some(Ticket(index));
        launched.map(|()| ticket).map_err(|refusal| Refusal { ticket, ..refusal })
    }

    /// Clears all of a state but its addresses.
    unsafe fn reset(&self, stream: RawStream, state: Address) -> Result<()> {
        let counters = offset_of!(LaunchState, arrived);
        // SAFETY: the caller promises a state.
        unsafe {
            cuda!(cuMemsetD8Async(state as _, 0, offset_of!(LaunchState, token), stream.cuda()))?;
            cuda!(cuMemsetD8Async((state + counters) as _, 0, STATE - counters, stream.cuda()))
        }
    }
}
