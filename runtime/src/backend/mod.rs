//! The small interface that the CUDA and the CPU back end implement.
//!
//! A back end runs operations in the order of their stream, and knows nothing of what they touch.

pub mod cpu;
pub mod cuda;
mod holding;
mod info;
mod kernel;
mod operation;
mod tiling;

use std::ffi::c_void;
use std::time::Duration;

use warplend_device::abi::Panic;
pub use warplend_device::abi::Variant;

use crate::error::{Error, ErrorKind, Result};

pub use holding::{Holding, PROGRESS, Signal};
pub use info::{DeviceInfo, host_memory_bytes};
pub use kernel::{Kernel, Spec};
pub use operation::{HEADER_WORDS, KernelCall, Operation, Program, Step, Transfer, Words};
pub use tiling::{Swizzle, Tiling};

/// An address on the device, or in pinned memory. On the CPU it is an exposed pointer.
pub type Address = usize;

/// The CUDA driver holds 1,022 kernels and copies for a stream. A caller that brings one more blocks
/// inside it, and so do all who allocate or make a stream meanwhile. The runtime stops short of that.
pub const QUEUE_PLACES: u32 = 1016;

#[derive(Clone, Copy, PartialEq)]
pub struct RawStream(pub usize);

#[derive(Clone, Copy)]
pub struct RawEvent(pub usize);

/// A place where a back end notes how one launch or replay went. It is reused afterwards.
#[derive(Clone, Copy)]
pub struct Ticket(pub usize);

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Device,
    Pinned,
}

/// Which stream's blocks a GPU starts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// The usual one.
    #[default]
    Normal,
    /// Ahead of `Normal`.
    High,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StreamKind {
    Normal,
    Urgent,
    /// On the CPU, it has no thread: its work runs, one block after another, in whoever waits for it.
    Inline,
    /// Another library's stream, which holds work that the runtime does not know of.
    Foreign,
}

impl From<Priority> for StreamKind {
    fn from(priority: Priority) -> Self {
        match priority {
            Priority::Normal => Self::Normal,
            Priority::High => Self::Urgent,
        }
    }
}

/// Why a submit failed. What it had queued until then still runs.
pub struct Refusal {
    pub error: Error,
    /// Whether that includes writes to the operation's outputs.
    pub has_written: bool,
}

impl Refusal {
    pub fn halfway(error: Error) -> Self {
        Self { error, has_written: true }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, has_written: false }
    }
}

/// What a kernel needs and can have on a device.
#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub max_threads: u32,
    pub max_shared_bytes: usize,
    pub registers: u32,
    pub local_bytes: usize,
    pub own_shared_bytes: usize,
}

/// Any thread may call any method at any time.
pub trait Backend: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// A second back end for the same hardware, which shares nothing with this one.
    fn another(&self) -> Result<Box<dyn Backend>>;

    /// Whether a kernel may be given plain host memory, in place of a copy of it.
    fn works_in_place(&self) -> bool {
        false
    }

    /// The memory is aligned to 256 bytes. `None` if there is too little.
    fn allocate(&self, space: Space, bytes: usize) -> Result<Option<Address>>;

    /// # Safety
    /// `allocate` gave the memory, and nothing uses it.
    unsafe fn free(&self, space: Space, address: Address, bytes: usize);

    /// Pins host memory in place, or with no `bytes` unpins it.
    ///
    /// # Safety
    /// The memory stays allocated until it is unpinned.
    unsafe fn set_pinned(&self, address: Address, bytes: Option<usize>) -> Result<()>;

    fn new_stream(&self, kind: StreamKind) -> Result<RawStream>;

    /// How many of the [`QUEUE_PLACES`] of its stream an operation takes until it has ended.
    fn places_for(&self, _operation: &Operation<'_>, _is_cancellable: bool) -> u32 {
        0
    }

    fn new_event(&self, is_timed: bool) -> Result<RawEvent>;

    /// # Safety
    /// The event is not used again.
    unsafe fn destroy_event(&self, event: RawEvent);

    fn record(&self, event: RawEvent, stream: RawStream) -> Result<()>;

    /// Makes later work on `stream` wait for the event as it is recorded now.
    fn order_after(&self, stream: RawStream, event: RawEvent) -> Result<()>;

    fn has_happened(&self, event: RawEvent) -> Result<bool>;

    fn wait_for_event(&self, event: RawEvent) -> Result<()>;

    fn wait_for_stream(&self, stream: RawStream) -> Result<()>;

    /// The time between two events that have happened. It is zero if `end` came first.
    fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration>;

    fn resources(&self, kernel: &'static Kernel, variant: Variant) -> Result<Resources>;

    /// How many such blocks run at once on the whole device.
    fn resident_blocks(
        &self,
        kernel: &'static Kernel,
        variant: Variant,
        threads: [u32; 3],
        shared_bytes: usize,
    ) -> Result<u32>;

    /// Loads every variant of the kernels that it has been asked about.
    fn load_all_variants(&self) -> Result<()> {
        Ok(())
    }

    /// The descriptor of a matrix, for the tensor memory accelerator.
    fn encode_tensor_map(&self, _: Address, _element_bytes: usize, _: Tiling) -> Result<[u64; 16]> {
        let message = "a tensor map needs a GPU from sm_90 on, and this device is the CPU";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Makes the `CUcontext` current on this thread, and gives it.
    fn cuda_context(&self) -> Result<*mut c_void> {
        let message =
            "CUDA's handles exist only on a GPU, and this device is the CPU; use `Device::cuda`";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Lets copies from another GPU go directly, if the driver allows it. If not, they cross the host.
    fn reach_peer(&self, _ordinal: usize) -> Result<()> {
        Ok(())
    }

    /// Makes at least one ticket. Tickets last as long as the back end.
    fn new_tickets(&self) -> Result<Vec<Ticket>>;

    /// Queues an operation. `token` is the address of a cancellation flag.
    ///
    /// # Safety
    /// All that the operation names stays valid until it has ended, and no other work races with it.
    /// If it runs kernels it has a ticket, which nothing else uses until it has been collected.
    unsafe fn submit(
        &self,
        stream: RawStream,
        operation: Operation<'_>,
        token: Option<Address>,
        ticket: Option<Ticket>,
    ) -> Result<(), Refusal>;

    /// The failure, if any, of the work that had this ticket. It neither blocks nor calls the driver.
    ///
    /// # Safety
    /// That work's submit has returned, and all that it queued has ended.
    unsafe fn collect(&self, ticket: Ticket) -> Option<Error>;
}

pub fn panic_error(name: &str, panic: &Panic) -> Error {
    let Panic { file, line, column, message, block, thread } = panic;
    Error::deferred(
        ErrorKind::KernelPanic,
        format!(
            "kernel `{name}` panicked at {file}:{line}:{column} in block {block:?}, thread {thread:?}: {message}"
        ),
    )
}

pub fn cancelled_error(has_started: bool) -> Error {
    let when = if has_started { "while it ran" } else { "before it started" };
    Error::deferred(
        ErrorKind::Cancelled,
        format!(
            "the work was cancelled {when}, so its outputs are poisoned until they are overwritten"
        ),
    )
}
