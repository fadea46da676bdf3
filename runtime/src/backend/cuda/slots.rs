//! The state and the report that each launch in flight has to itself. A ticket points to such a slot.
//!
//! A report is in host memory, so learning that a launch went well costs no call to the driver.

use std::cell::UnsafeCell;
use std::mem::offset_of;
use std::sync::Arc;

use warplend_device::abi::{LaunchState, Report};

use super::Cuda;
use super::commands::{OnStream, Sink};
use crate::backend::{
    Address, Backend, Kernel, Refusal, Space, Ticket, Transfer, cancelled_error, panic_error,
};
use crate::error::{Error, ErrorKind, Result};

const SLOTS_IN_PAGE: usize = 1024;
const STATE: usize = size_of::<LaunchState>();
const REPORT: usize = size_of::<Report>();

pub enum Origin {
    Kernel(&'static Kernel),
    /// A graph, with its kernels in the order of their tags.
    Graph(Arc<[&'static Kernel]>),
}

struct Slot {
    state: Address,
    report: Address,
    origin: Option<Origin>,
    /// A failure has left the state unfit for the next launch.
    is_dirty: bool,
}

pub struct Page {
    states: Address,
    reports: Address,
    /// Each belongs to whoever has its ticket.
    slots: Vec<UnsafeCell<Slot>>,
}

impl Page {
    pub fn new(cuda: &Cuda) -> Result<Self> {
        let allocate = |space, size: usize| {
            cuda.allocate(space, SLOTS_IN_PAGE * size)?.ok_or_else(|| {
                Error::new(
                    ErrorKind::OutOfMemory,
                    "there is no memory left to track more launches; wait for some, or free memory",
                )
            })
        };
        let states = allocate(Space::Device, STATE)?;
        // SAFETY: the states have just been allocated.
        let give_back = |_: &Error| unsafe { cuda.free(Space::Device, states, 0) };
        let reports = allocate(Space::Pinned, REPORT).inspect_err(give_back)?;
        let slot = |index| Slot {
            state: states + index * STATE,
            report: reports + index * REPORT,
            origin: None,
            is_dirty: false,
        };
        // SAFETY: the memory is new. The reports' own memory stages the states, and is zeroed after.
        unsafe {
            let staged = reports as *mut u8;
            staged.write_bytes(0, SLOTS_IN_PAGE * STATE);
            for index in 0..SLOTS_IN_PAGE {
                let field = staged.add(index * STATE + offset_of!(LaunchState, report));
                field.cast::<usize>().write(slot(index).report);
            }
            let mut sink = OnStream { gpu: cuda.gpu, stream: cuda.private_stream };
            sink.copy(Transfer::linear(states, reports, SLOTS_IN_PAGE * STATE))?;
            cuda.wait_for_stream(cuda.private_stream)?;
            staged.write_bytes(0, SLOTS_IN_PAGE * REPORT);
        }
        let slots = (0..SLOTS_IN_PAGE).map(slot).map(UnsafeCell::new).collect();
        Ok(Self { states, reports, slots })
    }

    pub fn tickets(&self) -> impl Iterator<Item = Ticket> {
        self.slots.iter().map(|slot| Ticket(slot.get().expose_provenance()))
    }

    /// The device's work has ended.
    pub fn free(self, cuda: &Cuda) {
        // SAFETY: the page allocated both.
        unsafe {
            cuda.free(Space::Device, self.states, 0);
            cuda.free(Space::Pinned, self.reports, 0);
        }
    }
}

/// Lets `launch` queue work with the address of a clean state.
///
/// # Safety
/// As for `Backend::submit`.
#[inline]
pub unsafe fn with_state(
    ticket: Option<Ticket>,
    sink: OnStream,
    origin: Origin,
    launch: impl FnOnce(Address) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let Ticket(address) = ticket.expect("work that runs kernels has a ticket");
    // SAFETY: the caller has the ticket to itself.
    let slot = unsafe { &mut *(address as *mut Slot) };
    if slot.is_dirty {
        // SAFETY: the state is this slot's.
        unsafe { reset(sink, slot.state) }?;
    }
    let launched = launch(slot.state);
    slot.origin = Some(origin);
    // After an error, what was queued may still use the slot, and leave it in any state.
    slot.is_dirty = launched.is_err();
    launched
}

/// Clears all of a state but its addresses.
#[cold]
unsafe fn reset(mut sink: OnStream, state: Address) -> Result<()> {
    let counters = offset_of!(LaunchState, arrived);
    sink.gpu.enter()?;
    // SAFETY: the caller promises a state.
    unsafe {
        sink.set_bytes(state, 0, offset_of!(LaunchState, token))?;
        sink.set_bytes(state + counters, 0, STATE - counters)
    }
}

/// # Safety
/// As for `Backend::collect`.
#[inline]
pub unsafe fn collect(Ticket(address): Ticket) -> Option<Error> {
    // SAFETY: the launch has ended, so the slot and its report are the caller's alone.
    let (slot, report) = unsafe {
        let slot = &mut *(address as *mut Slot);
        let report = &mut *(slot.report as *mut Report);
        (slot, report)
    };
    let origin = slot.origin.take();
    let error = match (*report.status.get_mut(), report.interrupted) {
        (0, 0) => return None,
        (Report::PANICKED, _) => reported_panic(origin, report),
        (status, _) => cancelled_error(status != Report::SKIPPED),
    };
    // SAFETY: zeros make a report.
    *report = unsafe { std::mem::zeroed() };
    slot.is_dirty = true;
    Some(error)
}

#[cold]
fn reported_panic(origin: Option<Origin>, report: &Report) -> Error {
    let kernel = origin.and_then(|origin| match origin {
        Origin::Kernel(kernel) => Some(kernel),
        Origin::Graph(kernels) => kernels.get(report.tag as usize).copied(),
    });
    let panic = report.panic(kernel.and_then(|kernel| kernel.spec.ptx).unwrap_or_default());
    // A report that names no kernel is still a failure.
    panic_error(kernel.map_or("?", |kernel| kernel.spec.name), &panic)
}
