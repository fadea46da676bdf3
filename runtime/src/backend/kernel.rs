//! A compiled kernel, as the runtime knows it.

use std::ffi::CStr;
use std::sync::{Mutex, OnceLock};

use warplend_device::abi::cpu::Entry;
use warplend_device::abi::{Variant, Variants};

use super::cuda::Loaded;
use crate::sync::lock;

/// How many sets of `constants` get a copy. The driver's code is never unloaded, so none is replaced.
const MOST_COPIES: usize = 32;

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
    pub(super) loaded: Loaded,
    /// Threads that race to its first launch load it once, since no module is ever unloaded.
    pub(super) loading: Mutex<()>,
    /// The values of its `constants`, if it is a copy for those.
    constants: Vec<u64>,
    copies: OnceLock<Box<[OnceLock<Kernel>; MOST_COPIES]>>,
    /// The modules that have been inspected.
    inspected: Mutex<Vec<(Variant, &'static str)>>,
}

impl Kernel {
    pub const fn new(spec: Spec) -> Self {
        Self {
            spec,
            loaded: OnceLock::new(),
            loading: Mutex::new(()),
            constants: Vec::new(),
            copies: OnceLock::new(),
            inspected: Mutex::new(Vec::new()),
        }
    }

    /// The copy for these values of its `constants`, or the kernel itself once all copies are taken.
    pub(crate) fn with_constants(&'static self, values: &[u64]) -> &'static Self {
        let copy = || Self { constants: values.to_vec(), ..Self::new(self.spec) };
        let slots = self.copies.get_or_init(Box::default).iter();
        slots.map(|slot| slot.get_or_init(copy)).find(|it| it.constants == values).unwrap_or(self)
    }

    /// As `module`, but each text is made once, and kept for good.
    pub(crate) fn lasting_module(&self, variant: Variant) -> &'static str {
        let mut known = lock(&self.inspected);
        known.iter().find(|(own, _)| *own == variant).map(|it| it.1).unwrap_or_else(|| {
            let text = self.module(variant).unwrap_or_default().leak();
            known.push((variant, text));
            text
        })
    }

    /// The PTX that the driver gets. There is none after a compiler run that makes no code.
    pub(super) fn module(&self, variant: Variant) -> Option<String> {
        let ptx = self.spec.ptx?;
        Some(match self.spec.foreign {
            true => ptx.trim_end_matches('\0').to_owned(),
            false => Variants::new(ptx).module(variant, &self.constants),
        })
    }

    /// The variant that has the same module, and needs the least.
    pub(super) fn plainest(&self, variant: Variant) -> Variant {
        match self.spec.ptx.filter(|_| !self.spec.foreign) {
            Some(ptx) => Variant { facts: Variants::new(ptx).body_for(variant.facts), ..variant },
            None => Variant::default(),
        }
    }
}
