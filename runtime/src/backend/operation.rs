//! What a back end can be asked to run.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use warplend_device::abi::{Start, Variant, Word};

use super::{Address, Kernel, Signal};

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
    /// A call with no threads yet, and with room for a header of so many words.
    #[inline]
    pub fn new(kernel: &'static Kernel, header: usize) -> Self {
        Self {
            kernel,
            variant: Variant::default(),
            blocks: [0; 3],
            threads: [0; 3],
            shared_bytes: 0,
            words: Words::from_buf_and_len([Word::uninit(); _], header),
            bytes: 0,
            owners_of_one: 0,
        }
    }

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
    pub has_loops: bool,
    /// The kernels, in the order of their tags.
    pub(super) kernels: Arc<[&'static Kernel]>,
    /// The driver's own form, without and with cancellation.
    pub(super) instances: [OnceLock<super::cuda::Instance>; 2],
}

impl Program {
    pub const STATE_BYTES: usize = 1024;

    pub fn new(steps: Vec<Step>, state: Address) -> Self {
        Self {
            has_loops: steps.iter().any(|step| matches!(step, Step::While { .. })),
            kernels: kernels_of(&steps).into(),
            instances: Default::default(),
            steps,
            state,
        }
    }
}

pub(super) fn kernels_of(steps: &[Step]) -> Vec<&'static Kernel> {
    let within = |step: &Step| match step {
        Step::Launch(call) => vec![call.kernel],
        Step::While { body, .. } => kernels_of(body),
        _ => Vec::new(),
    };
    steps.iter().flat_map(within).collect()
}

pub enum Operation<'a> {
    Step(&'a mut Step),
    Replay(&'a Arc<Program>),
    /// Runs on the host, in the stream's order. It may not call the driver or the runtime.
    Host(Box<dyn FnOnce() + Send>),
    /// Holds up the stream until the signal is set, and fails if that says so. Only `Holding` sees it.
    Wait(&'a Arc<Signal>),
}

impl Operation<'_> {
    /// Whether it can fail once it is queued.
    #[inline]
    pub fn needs_ticket(&self) -> bool {
        self.runs_kernels() || matches!(self, Self::Wait(_))
    }

    #[inline]
    pub fn runs_kernels(&self) -> bool {
        matches!(self, Self::Step(Step::Launch(_)) | Self::Replay(_))
    }
}
