//! What `#[kernel]` asks for, and what it gets back.

use proc_macro2::TokenStream;

/// One kernel, with all of its instances.
#[derive(Clone)]
pub struct Request {
    /// The kernel's name.
    pub name: String,
    /// One for each instance.
    pub entries: Vec<Entry>,
    /// The options of the attribute.
    pub options: Options,
}

/// One PTX entry point.
#[derive(Clone, Default)]
pub struct Entry {
    /// The exported name: ASCII letters, digits and `_`.
    pub symbol: String,
    /// What follows the kernel's name in tools, such as `<f32>`. Empty unless it is generic.
    pub instance: String,
    /// Items to put beside the kernel, among them the `extern "ptx-kernel"` function that calls it.
    pub glue: TokenStream,
    /// How many PTX parameters the host passes.
    pub parameters: usize,
    /// The positions of the PTX parameters that a launch makes constants.
    pub constants: Vec<usize>,
    /// Constant `usize` expressions (sizes, alignments, offsets) to evaluate beside the kernel on
    /// the device. Their values come back in [`Module::layouts`].
    pub layouts: Vec<TokenStream>,
}

/// The options of `#[kernel(...)]` that change the PTX.
#[derive(Clone, Debug, Default, Hash, PartialEq)]
pub struct Options {
    /// The only block shape that may be launched.
    pub block: Option<[u32; 3]>,
    /// The largest block that may be launched.
    pub max_threads: Option<u32>,
    /// How many blocks should fit on one multiprocessor.
    pub min_blocks: Option<u32>,
    /// A cap on the registers of each thread.
    pub max_registers: Option<u32>,
    /// The shape of a thread-block cluster, in blocks.
    pub cluster: Option<[u32; 3]>,
    /// The architecture, such as `sm_90a`; `sm_75` if none is named.
    pub arch: Option<String>,
    /// Allows fused and approximate float arithmetic.
    pub fast_math: bool,
    /// Allows fused products alone. Unless it is stated, the crate's manifest decides.
    pub fused_math: Option<bool>,
    /// Leaves the code as rustc made it.
    pub skips_optimiser: bool,
    /// The stack of each thread in bytes. Recursion is refused without it.
    pub stack: Option<u32>,
    /// The size, in LLVM instructions, up to which a loop of known length is fully unrolled.
    pub unroll_threshold: Option<u32>,
}

impl Options {
    pub(crate) fn fuses(&self) -> bool {
        self.fast_math || self.fused_math == Some(true)
    }
}

/// The PTX of one entry point.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The name of its entry point.
    pub symbol: String,
    /// Starts with the line `// warplend kernel <crate>::<name><instance>`. It holds no NUL: the
    /// macro adds the last one.
    pub ptx: String,
    /// The device's values of [`Entry::layouts`].
    pub layouts: Vec<u64>,
    /// Whether source that it was made from defines some type or constant for the GPU alone.
    pub has_gpu_definitions: bool,
    /// Why it may be slower than it should be.
    pub warnings: Vec<String>,
}

impl Module {
    /// Whether two builds differ at most in the lines that their panics name.
    pub fn have_same_code(first: &[Self], second: &[Self]) -> bool {
        let is_code = |line: &&str| !line.starts_with("// lines ");
        let is_same = |(a, b): (&Self, &Self)| {
            a.ptx.lines().filter(is_code).eq(b.ptx.lines().filter(is_code))
        };
        first.iter().zip(second).all(is_same)
    }
}
