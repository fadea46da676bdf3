//! The small interface that the CUDA and the CPU back end implement.
//!
//! A back end runs operations in the order of their stream, and knows nothing of what they touch.

pub mod cpu;
pub mod cuda;

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smallvec::SmallVec;
use warplend_device::abi::Start;
pub use warplend_device::abi::Variant;
use warplend_device::abi::{Panic, Word};

use crate::launch::Kernel;
use crate::{DeviceInfo, Error, ErrorKind, Priority, Result};

/// An address on the device, or in pinned memory. On the CPU it is an exposed pointer.
pub type Address = usize;

#[derive(Clone, Copy, PartialEq)]
pub struct RawStream(pub usize);

#[derive(Clone, Copy)]
pub struct RawEvent(pub usize);

/// Stands for the outcome of a launch until that is collected.
#[derive(Clone, Copy)]
pub struct Ticket(pub usize);

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Device,
    Pinned,
}

/// A kernel's parameters, with room for the header in front unless the kernel is foreign.
pub type Words = SmallVec<[Word; 32]>;
pub const HEADER_WORDS: usize = 2;

#[derive(Clone)]
pub struct KernelCall {
    pub kernel: &'static Kernel,
    pub variant: Variant,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: usize,
    pub words: Words,
    /// How many bytes of `words` are parameters.
    pub bytes: usize,
    /// This many leading threads own exactly one element of every `Disjoint`.
    pub owners_of_one: usize,
}

impl KernelCall {
    /// Its variant that waits by itself for the kernel before it.
    pub fn chained(&self) -> Variant {
        Variant { start: Start::Chained, ..self.variant }
    }
}

/// `rows` runs of `bytes` bytes. Each address comes with the distance between its rows.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: (Address, usize),
    pub from: (Address, usize),
    pub bytes: usize,
    pub rows: usize,
}

impl Transfer {
    pub fn linear(to: Address, from: Address, bytes: usize) -> Self {
        Self { to: (to, bytes), from: (from, bytes), bytes, rows: 1 }
    }
}

/// What a graph can hold.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
pub enum Step {
    Launch(KernelCall),
    Copy(Transfer),
    Fill {
        to: Address,
        pattern: SmallVec<[u8; 16]>,
        count: usize,
    },
    /// Repeats while the `u32` at `condition` is not zero.
    While {
        condition: Address,
        body: Vec<Step>,
    },
}

/// A recorded graph.
pub struct Program {
    pub steps: Vec<Step>,
    /// Device memory for the state and the report that its kernels share.
    pub state: Address,
    /// The back end's own form, without and with cancellation.
    pub instances: [OnceLock<Box<dyn Any + Send + Sync>>; 2],
}

impl Program {
    pub const STATE_BYTES: usize = 1024;
}

pub enum Operation<'a> {
    Step(&'a mut Step),
    Replay(&'a Arc<Program>),
    /// Runs on the host, in the stream's order. It may not call the driver or the runtime.
    Host(Box<dyn FnOnce() + Send>),
}

/// Why a submit failed. What it had queued until then still runs.
pub struct Refusal {
    pub error: Error,
    /// Whether that includes writes to the operation's outputs.
    pub has_written: bool,
    /// It must be collected, once that has ended.
    pub ticket: Option<Ticket>,
}

impl Refusal {
    pub fn halfway(error: Error) -> Self {
        Self { error, has_written: true, ticket: None }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, has_written: false, ticket: None }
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

pub trait Backend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// The same hardware, with nothing shared.
    fn another(&self) -> Result<Box<dyn Backend>>;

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

    fn new_stream(&self, priority: Priority) -> Result<RawStream>;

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

    /// Both have happened. Zero if they did in the other order.
    fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration>;

    fn resources(&self, kernel: &'static Kernel, variant: Variant) -> Result<Resources>;

    /// How many such blocks run at once on the whole device.
    fn resident_blocks(
        &self,
        kernel: &'static Kernel,
        variant: Variant,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<u32>;

    /// Queues an operation. `token` is the address of a cancellation flag.
    ///
    /// # Safety
    /// All that the operation names stays valid until it has ended, and no other work races with it.
    /// The caller holds the device's lock.
    unsafe fn submit(
        &self,
        stream: RawStream,
        operation: Operation<'_>,
        token: Option<Address>,
    ) -> Result<Option<Ticket>, Refusal>;

    /// The failure, if any, of work that has ended. It is asked once.
    ///
    /// # Safety
    /// The caller holds the device's lock.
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
