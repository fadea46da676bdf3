//! A compiled kernel, as the runtime knows it.

use std::ffi::CStr;
use std::sync::OnceLock;

use warplend_device::abi::cpu::Entry;

use crate::backend::cuda::module::Loaded;

/// What `#[kernel]` says of one instance.
pub struct Spec {
    pub name: &'static str,
    pub symbol: &'static CStr,
    /// It ends with a NUL.
    pub ptx: Option<&'static str>,
    pub cpu: Option<Entry>,
    pub block: Option<[u32; 3]>,
    pub max_threads: Option<u32>,
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
    pub stack_bytes: usize,
    pub static_shared: usize,
    /// It takes no header, and its parameters have C's layout.
    pub foreign: bool,
}

impl Spec {
    pub const DEFAULT: Self = Self {
        name: "",
        symbol: c"",
        ptx: None,
        cpu: None,
        block: None,
        max_threads: None,
        cluster: None,
        cooperative: false,
        stack_bytes: 0,
        static_shared: 0,
        foreign: false,
    };
}

pub struct Kernel {
    pub(crate) spec: Spec,
    pub(crate) loaded: Loaded,
}

impl Kernel {
    pub const fn new(spec: Spec) -> Self {
        Self { spec, loaded: OnceLock::new() }
    }
}
