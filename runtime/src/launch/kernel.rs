//! A compiled kernel, as the runtime knows it.

use std::ffi::CStr;
use std::sync::{Mutex, OnceLock};

use warplend_device::abi::cpu::Entry;
use warplend_device::abi::{Variant, Variants};

use super::constants::Copies;
use crate::backend::cuda::module::Loaded;

/// What `#[kernel]` says of one instance.
#[derive(Clone, Copy)]
pub struct Spec {
    pub name: &'static str,
    pub symbol: &'static CStr,
    /// Its packed variants, or one module if it is foreign. It ends with a NUL.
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
    /// The values of its `constants`, if it is a copy for those.
    pub(super) constants: Vec<u64>,
    pub(super) copies: OnceLock<Box<Copies>>,
    /// The modules that have been inspected.
    pub(super) inspected: Mutex<Vec<(Variant, &'static str)>>,
}

impl Kernel {
    pub const fn new(spec: Spec) -> Self {
        Self {
            spec,
            loaded: OnceLock::new(),
            constants: Vec::new(),
            copies: OnceLock::new(),
            inspected: Mutex::new(Vec::new()),
        }
    }

    /// The PTX that the driver gets. There is none after a compiler run that makes no code.
    pub(crate) fn module(&self, variant: Variant) -> Option<String> {
        let ptx = self.spec.ptx?;
        Some(match self.spec.foreign {
            true => ptx.trim_end_matches('\0').to_owned(),
            false => Variants::new(ptx).module(variant, &self.constants),
        })
    }

    /// The variant that has the same module, and needs the least.
    pub(crate) fn plainest(&self, variant: Variant) -> Variant {
        match self.spec.ptx.filter(|_| !self.spec.foreign) {
            Some(ptx) => Variant { facts: Variants::new(ptx).body_for(variant.facts), ..variant },
            None => Variant::default(),
        }
    }
}
